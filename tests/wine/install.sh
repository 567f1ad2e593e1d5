#!/bin/sh
# Makes FOLDER/python, which runs a Windows Python under Wine with this tree's herdbook.
# It needs wine, micromamba, uv and Debian's gcc-mingw-w64-x86-64-win32.
set -eu
mkdir -p "$1/bin" "$1/relay" "$1/tmp"
here=$(cd "$1" && pwd)
tree=$(cd "$(dirname "$0")/../.." && pwd)

test -f "$here/env/python.exe" || CONDA_OVERRIDE_WIN=10 micromamba create --yes --quiet \
    --prefix "$here/env" --platform win-64 --channel conda-forge python=3.12 pip
"${UV:-uv}" pip install --quiet --python-platform windows --python-version 3.12 --only-binary :all: \
    --target "$here/site" --requirements "$tree/pyproject.toml" pytest pytest-anyio hypothesis trio
printf 'import site; site.addsitedir("Z:%s/site")\nZ:%s/src\n' "$here" "$tree" \
    > "$here/env/Lib/site-packages/herdbook.pth"
# Wine 8 ends a program that calls this, and `shutil` can do without.
echo 'import _winapi; vars(_winapi).pop("CopyFile2", None)' > "$here/env/Lib/site-packages/wine.pth"

# Wheels that were built with Rust need this one function, which Wine 8 has under an older name.
printf 'LIBRARY bcryptprimitives\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n' > "$here/prng.def"
x86_64-w64-mingw32-ld --shared --entry 0 -o "$here/env/bcryptprimitives.dll" "$here/prng.def"

x86_64-w64-mingw32-gcc -Wall -Werror -municode -D_GNU_SOURCE -O -s \
    -o "$here/bin/git.exe" "$tree/tests/wine/git_relay.c"

# Python's `platform` would crash in Wine 8's WMI.
cat > "$here/python" <<END
#!/bin/sh
unset PYTHONDONTWRITEBYTECODE PYTHONPATH
export WINEPREFIX="$here/prefix" WINEDEBUG=-all LC_ALL=C.UTF-8
export WINEDLLOVERRIDES='wbemprox,mscoree,mshtml,winedbg.exe=d'
export WINEPATH="Z:$here/bin;Z:$here/env/Library/bin" RELAY_FOLDER="Z:$here/relay"
export PYTEST_DEBUG_TEMPROOT="Z:$here/tmp"
exec wine "$here/env/python.exe" "\$@"
END
chmod +x "$here/python"
WINEPREFIX="$here/prefix" WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml=d' wine winecfg -v win10
