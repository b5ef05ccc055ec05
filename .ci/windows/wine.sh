# Sourced by `check`: a Windows of its own under Wine, with what Wine 8 lacks of Windows 10.
# None of this is in the installer.
# Python asks WMI (wbemprox) for the version of Windows, and Wine crashes on that question.
export WINEPREFIX=$work/prefix WINEDEBUG=-all WINEDLLOVERRIDES="ucrtbase,msvcp140,msvcp140_1,msvcp140_2,vcruntime140,vcruntime140_1=n,b;mscoree,mshtml,wbemprox,winedbg.exe="
export LC_ALL=C.UTF-8
unset DISPLAY WAYLAND_DISPLAY PYTHONPATH KINSCAN_CACHE KINSCAN_CONFIG KINSCAN_WORK
# As on a user's Windows, OpenBLAS chooses its own kernels. Forced ones can crash: docs/installing.md.
unset OPENBLAS_CORETYPE
profile=$WINEPREFIX/drive_c/users/$(id -un)
installed=$profile/AppData/Local/Programs/Kinscan

# Python under Wine cannot start on a redirected file, so all goes through pipes.
windows() { : | wine "$@" 2>&1 | cat; }

# Wine's services are started apart, or they would hold the first program's pipe open.
restart_wine() {
    wineserver --kill || true
    wineserver --wait
    wineserver --persistent
    wine wineboot >/dev/null 2>&1
}

make_prefix() {
    WINEDLLOVERRIDES="mscoree,mshtml=" windows wineboot --init
    WINEDLLOVERRIDES="mscoree,mshtml=" windows winecfg -v win10
    wineserver --wait
    local system=$WINEPREFIX/drive_c/windows/system32
    # Wine's C runtime lacks functions that numpy needs, and its C++ runtime crashes ITK.
    cp --remove-destination "$root/dist/windows/conda/ucrtbase.dll" "$system"
    # Libraries written in Rust take their random numbers from here.
    printf 'EXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >"$work/bcryptprimitives.def"
    x86_64-w64-mingw32-gcc -shared -o "$system/bcryptprimitives.dll" "$work/bcryptprimitives.def"
    # Qt links to Windows' ICU for legacy encodings, which Kinscan never asks it for.
    x86_64-w64-mingw32-objdump -p "$root"/dist/windows/stage/runtime/Lib/*/PySide6/Qt6Core.dll |
        awk 'tolower($NF) ~ /^ucnv_/ { print "void *" $NF "(void) { return 0; }" }' |
        x86_64-w64-mingw32-gcc -shared -o "$system/icuuc.dll" -x c -
    # The tests copy folders, for which Python prefers a call that Wine lacks.
    echo 'import _winapi; del _winapi.CopyFile2' >"$work/testing/sitecustomize.py"
    restart_wine
}
