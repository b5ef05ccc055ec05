"""The peer of `segment`: ANTs SyN and joint label fusion, both with ANTsPy's default settings.

Run by the peers' interpreter as `ants_label_fusion.py SCAN OUT ATLAS LABELS [ATLAS LABELS ...]`,
on stripped scans. Prints its seconds, without the time of importing ANTs.
"""

import sys
import tempfile
import time

import ants


def main(scan, out, *atlas_files):
    start = time.perf_counter()
    target, images, labels = ants.image_read(scan), [], []
    with tempfile.TemporaryDirectory() as folder:
        for image, labelmap in zip(atlas_files[::2], atlas_files[1::2], strict=True):
            prefix = f"{folder}/{len(images)}-"
            fit = ants.registration(target, ants.image_read(image), "SyN", outprefix=prefix)
            images.append(fit["warpedmovout"])
            labels.append(
                ants.apply_transforms(
                    target, ants.image_read(labelmap), fit["fwdtransforms"], "genericLabel"
                )
            )
        # With `max_lab_plus_one`, background competes inside the mask, as it does in Kinscan.
        fused = ants.joint_label_fusion(
            target,
            target > 0,
            images,
            label_list=labels,
            max_lab_plus_one=True,
            output_prefix=f"{folder}/fused-",
        )
    ants.image_write(fused["segmentation"], out)
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
