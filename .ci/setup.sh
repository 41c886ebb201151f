# Sourced by ./explore, ./check and .ci/run, after they set $root to the checkout.
# `set_up EXTRAS` installs featlab into .venv, unless that was done from this very pyproject.toml.

venv=$root/.venv

exit_with_error() {
    echo "$1" >&2
    exit 1
}

is_supported_python() {
    "$1" -c 'import sys; sys.exit(sys.version_info < (3, 15))' 2>/dev/null
}

find_python() {
    for python in ${PYTHON:+"$PYTHON"} python3.15 python3 python; do
        is_supported_python "$python" && return
    done
    exit_with_error "featlab needs Python 3.15 or later. If it is not on the PATH, name it in PYTHON."
}

set_up() {
    stamp=$venv/installed-$1
    expected=$(echo "$root" && cat "$root/pyproject.toml")
    [ -x "$venv/bin/python" ] && [ "$(cat "$stamp" 2>/dev/null)" = "$expected" ] && return
    echo "Setting up $venv. This takes a minute, once." >&2
    # A virtual environment does not survive a move of its directory.
    if ! is_supported_python "$venv/bin/python" || ! grep -qF "$venv" "$venv/bin/activate"; then
        find_python
        "$python" -m venv --clear --without-pip "$venv" >&2
    fi
    "$venv/bin/python" -m pip --version >/dev/null 2>&1 ||
        "$venv/bin/python" -m ensurepip >/dev/null ||
        exit_with_error "This Python cannot set up pip. On Debian or Ubuntu: apt install python3-venv"
    (cd "$root" && "$venv/bin/python" -m pip install -q --disable-pip-version-check -e ".[$1]" >&2)
    printf '%s\n' "$expected" >"$stamp"
}
