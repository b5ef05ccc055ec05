"""The synthetic chest around its lungs: wall, bones, heart, great vessels and upper abdomen."""

from dataclasses import dataclass

import numpy as np

from engine.demo.chest_shapes import SHAPE, X_MM, Y_MM, Z_MM, Canvas, Image, blend, cover, curve

AIR_HU, FAT_HU, MUSCLE_HU, BLOOD_HU, LIVER_HU = -1000.0, -100.0, 48.0, 42.0, 60.0
CORTEX_HU, MARROW_HU, CARTILAGE_HU = 750.0, 190.0, 120.0
APEX_MM = 294.0
VERTEBRA_MM, RIB_SPACING_MM = 24.0, 29.0


@dataclass(frozen=True)
class Build:
    """One person at one breath. The half-width and half-depth are the rib cage's, inside."""

    half_width_mm: float
    half_depth_mm: float
    dome_mm: float  # height of the right diaphragm's top
    fat_mm: float
    heart: float  # size, near 1

    @classmethod
    def random(cls, rng: np.random.Generator, breath: float) -> "Build":
        size = rng.uniform(-1, 1)
        return cls(
            half_width_mm=124 + 8 * size + rng.uniform(-4, 4) + 5 * breath,
            half_depth_mm=88 + 5 * size + rng.uniform(-4, 4) + 8 * breath,
            dome_mm=148 - 9 * size + rng.uniform(-4, 4) - 45 * breath,
            fat_mm=rng.uniform(5, 17),
            heart=rng.uniform(0.9, 1.1),
        )

    @property
    def carina_mm(self) -> float:
        return APEX_MM - 0.44 * (APEX_MM - self.dome_mm)

    def spine_y_mm(self, z_mm: float) -> float:
        """The centre of the vertebral bodies, which curve forwards into the neck."""
        return self.half_depth_mm - 34 - 26 * ((z_mm - 160) / 150) ** 2


def draw_body(build: Build, marbling: Image) -> Canvas:
    """`marbling` is a smooth random field that keeps the tissues from looking drawn."""
    canvas = Canvas(np.empty(SHAPE, np.float32), np.empty(SHAPE, np.float32))
    for z, z_mm in enumerate(Z_MM.ravel().tolist()):
        canvas.hu[z], canvas.lung[z] = _slice(build, z_mm, marbling[z])
        _spine(build, z_mm, canvas.hu[z], canvas.lung[z])
    _mediastinum(canvas, build)
    for side in (-1, 1):
        x_mm, back_mm = side * build.half_width_mm, build.half_depth_mm
        scapula = (APEX_MM - 42, 0.9 * back_mm, 0.72 * x_mm)
        canvas.ellipsoid(scapula, (52, 3, 42), 480, turn=side * 0.62)
        collar = (APEX_MM - 22, -0.6 * back_mm, side * 18), (APEX_MM + 10, -0.3 * back_mm, x_mm)
        canvas.tube(*curve(*collar), 7, CORTEX_HU)
        canvas.tube(*curve(*collar), 4.5, MARROW_HU)
    return canvas


def _oval(y: Image, x: Image, squareness: Image | float) -> Image:
    """1 on a rounded outline through y, x = ±1, and 0 at its centre."""
    return np.asarray(np.sqrt(y**2 + x**2 * (1 - squareness * np.minimum(y**2, 1))))


def _slice(build: Build, z_mm: float, marbling: Image) -> tuple[Image, Image]:
    y_mm, x_mm = Y_MM[0], X_MM[0]
    rise = max(0.0, (z_mm - 90) / (APEX_MM - 90))
    width_mm = build.half_width_mm * (1 - 0.14 * rise**2 - 0.3 * min(rise, 1.1) ** 6)
    depth_mm = build.half_depth_mm * (1 - 0.2 * rise**2 - 0.27 * min(rise, 1.1) ** 5)
    back = (y_mm - 0.42 * (build.half_depth_mm - depth_mm)) / depth_mm
    cage_mm = (1 - _oval(back, x_mm / width_mm, 0.27 + 0.13 * back.clip(-1, 1))) * (
        0.5 * (width_mm + depth_mm)
    )

    # Shoulders widen the body where the rib cage narrows.
    skin_y_mm = build.half_depth_mm * (1 - 0.24 * rise**3) + 20 + build.fat_mm
    skin_x_mm = build.half_width_mm + 16 + build.fat_mm + 12 * min(rise, 1) ** 2
    skin_mm = (1 - _oval((y_mm - 3 - 5 * rise) / skin_y_mm, x_mm / skin_x_mm, 0.34)) * 130
    hu = AIR_HU + cover(skin_mm) * (20 - AIR_HU) + cover(skin_mm - 2) * (FAT_HU - 20)
    # Sheets of fat part the muscles.
    sheets = cover(np.abs(np.abs(cage_mm + 21 + 1.2 * marbling) - 8) - 0.4 - 0.6 * marbling)
    muscle = cover(skin_mm - build.fat_mm - 3 + 0.7 * marbling) * sheets
    hu += muscle * (MUSCLE_HU - FAT_HU + 4 * marbling)

    # Ribs fall towards the front, where they turn to cartilage and meet the sternum.
    ribs = (z_mm + 42 * (1 - back) + 0.12 * np.abs(x_mm) * back) / RIB_SPACING_MM
    off_rib_mm = (ribs - np.rint(ribs)) * RIB_SPACING_MM
    rib_mm = 4.6 - np.sqrt((cage_mm + 7) ** 2 + (0.66 * off_rib_mm) ** 2)
    bony = cover(10 * (back + 0.84)) * (z_mm > 45 - 60 * back)
    blend(hu, cover(rib_mm), CARTILAGE_HU + bony * (CORTEX_HU - CARTILAGE_HU))
    blend(hu, cover(rib_mm - 2) * bony, MARROW_HU)
    if build.dome_mm - 10 < z_mm < APEX_MM - 22:
        front = np.s_[: SHAPE[1] // 2, SHAPE[2] // 2 - 16 : SHAPE[2] // 2 + 16]
        sternum_mm = 5.5 - np.hypot(cage_mm[front] + 7.5, 0.36 * x_mm[:, front[1]])
        blend(hu[front], cover(sternum_mm), 0.7 * CORTEX_HU)
        blend(hu[front], cover(sternum_mm - 1.6), MARROW_HU)

    inside = cover(cage_mm)
    blend(hu, inside, FAT_HU + 15 + 10 * marbling)
    # Each lung ends in a dome, and the mediastinum between them thins to a line in front.
    waist_mm = np.interp(back, (-1, -0.72, -0.35, 0.2, 0.6, 1), (10, 1.5, 19, 19, 11, 20))
    lung_mm = np.abs(x_mm - 2) - waist_mm.astype(np.float32) * (1 + 0.15 * rise)
    lung_mm = _rounded_min(lung_mm, cage_mm)
    if z_mm > APEX_MM - 150:
        apex_mm = 0.011 * (np.abs(x_mm) - 46) ** 2 + 0.007 * (y_mm - 16) ** 2
        lung_mm = _rounded_min(lung_mm, (APEX_MM - z_mm - apex_mm) * 0.8)
    if z_mm < build.dome_mm + 8:
        above_mm = z_mm - _diaphragm_mm(build)
        lung_mm = np.minimum(lung_mm, 0.6 * above_mm)
        _abdomen(build, z_mm, hu, np.minimum(cage_mm, -0.6 * above_mm), marbling)
    return hu, cover(lung_mm)


def _rounded_min(a_mm: Image, b_mm: Image) -> Image:
    overlap = np.maximum(12 - np.abs(a_mm - b_mm), 0)
    return np.asarray(np.minimum(a_mm, b_mm) - overlap * overlap / 48)


def _diaphragm_mm(build: Build) -> Image:
    """[y, x]: two domes that fall steeply to the back and the sides, the left one lower."""
    across = (np.abs(X_MM[0]) / build.half_width_mm - 0.42) / 0.58
    fall = np.where(across > 0, across**2, 0.3 * across**2)
    fall = fall + ((Y_MM[0] / build.half_depth_mm + 0.25) / 1.1) ** 2
    lower_mm = 7 + 7 * np.tanh(X_MM[0] / 30)
    return np.asarray(build.dome_mm - lower_mm - fall * (26 + 34 * fall))


def _abdomen(build: Build, z_mm: float, hu: Image, depth_mm: Image, marbling: Image) -> None:
    y_mm, x_mm = Y_MM[0], X_MM[0]
    below_mm = build.dome_mm - z_mm
    blend(hu, cover(depth_mm + 1) - cover(depth_mm - 2.5), MUSCLE_HU)
    within_mm = depth_mm - 3.5
    liver_mm = 0.6 * (38 - 0.55 * below_mm - x_mm - 0.75 * y_mm)
    blend(hu, cover(_rounded_min(within_mm + 2, liver_mm)), LIVER_HU + 2 * marbling)
    spleen_mm = 0.7 * (x_mm + y_mm - 0.85 * build.half_width_mm)
    blend(hu, cover(_rounded_min(within_mm, spleen_mm)), MUSCLE_HU)
    stomach_mm = 34 - np.sqrt((x_mm - 62) ** 2 + (y_mm + 14) ** 2 + (0.75 * (below_mm - 66)) ** 2)
    stomach_mm = np.minimum(stomach_mm, within_mm - 2)
    blend(hu, cover(stomach_mm), 28)
    blend(hu, cover(np.minimum(stomach_mm - 5, -24 - y_mm)), AIR_HU)


def _spine(build: Build, z_mm: float, hu: Image, lung: Image) -> None:
    near = np.s_[SHAPE[1] // 2 - 10 :, SHAPE[2] // 2 - 36 : SHAPE[2] // 2 + 36]
    y_mm, x_mm = Y_MM[0, near[0]] - build.spine_y_mm(z_mm), X_MM[0, :, near[1]]
    hu, phase = hu[near], z_mm % VERTEBRA_MM / VERTEBRA_MM
    radius_mm = 18 - z_mm / 70 - 1.2 * float(np.sin(np.pi * phase))
    body_mm = radius_mm - np.hypot(1.08 * y_mm, x_mm)
    flank_mm = radius_mm + 3 + 0.2 * y_mm.clip(0) - np.hypot(y_mm.clip(None, 0), x_mm)
    lung[near] *= 1 - cover(flank_mm)
    blend(hu, cover(flank_mm - 3) * (hu > -500) * (y_mm < 50), MUSCLE_HU)
    canal_mm = 8 - np.hypot(y_mm - radius_mm - 7, x_mm)
    arch_mm = np.minimum(canal_mm + 5, y_mm - (10 if phase > 0.55 else radius_mm + 8))
    spike_mm = 3.2 - np.hypot(0.25 * (y_mm - radius_mm - 27 + 8 * phase), x_mm)
    wings_mm = 4.5 - np.hypot(y_mm - radius_mm - 12 - 0.35 * np.abs(x_mm), 0.14 * x_mm)
    blend(hu, cover(np.maximum(arch_mm, spike_mm if phase < 0.6 else wings_mm)), 0.6 * CORTEX_HU)
    blend(hu, cover(canal_mm), 25)
    is_disc = phase < 0.18
    blend(hu, cover(body_mm), 85 if is_disc else 0.7 * CORTEX_HU)
    blend(hu, cover(body_mm - 1.6), 80 if is_disc else MARROW_HU * (1 + 3 * (phase - 0.6) ** 2))


def _mediastinum(canvas: Canvas, build: Build) -> None:
    dome, carina, front = build.dome_mm, build.carina_mm, -build.half_depth_mm
    radii_mm = np.array([50, 44, 60]) * build.heart
    heart = np.array([dome + 20, front + 58, 20])
    canvas.ellipsoid(heart, radii_mm + 3, FAT_HU + 20, turn=0.6)
    canvas.ellipsoid((dome + 28, front + 64, -20), (42, 27, 25), BLOOD_HU)  # right atrium
    canvas.ellipsoid((dome + 46, -2, 6), (26, 22, 34), BLOOD_HU)  # left atrium
    canvas.ellipsoid(heart, radii_mm, BLOOD_HU, turn=0.6)
    descent = [
        (z, build.spine_y_mm(z) - 14 - (carina - z) / 14, 12 + z / 12) for z in (carina, 90, -9)
    ]
    arch = (carina + 34, -40, -10), (carina + 38, 22, 28)
    aorta = curve((dome + 40, -32, 4), (carina - 14, -46, -14), *arch, *descent)
    canvas.tube(*aorta, 14.5, FAT_HU)
    canvas.tube(*aorta, 12.5, BLOOD_HU)
    cava = curve((dome + 40, -26, -28), (carina + 20, -26, -27), (APEX_MM + 20, -16, -24))
    canvas.tube(*cava, 9, BLOOD_HU)
    trunk = curve((dome + 45, front + 40, 16), (carina - 14, -42, 24), (carina - 12, -16, 14))
    canvas.tube(*trunk, 12.5, BLOOD_HU)
    for y_mm, x_mm in ((-28, -4), (-18, 14), (0, 20)):
        neck = curve((carina + 32, y_mm, x_mm), (APEX_MM + 20, y_mm / 2 - 4, 1.3 * x_mm - 4))
        canvas.tube(*neck, 4.5, BLOOD_HU)
    gullet = curve(*((z, build.spine_y_mm(z) - 24, 3) for z in (APEX_MM + 20, carina, dome - 20)))
    canvas.tube(*gullet, 6, 30)
