# shellcheck shell=bash
# Part of lib.sh. The machine's own compilers and runtimes are used if they are new enough; the others come from
# conda-forge or PyPI, and go in a folder that is first on PATH.
TOOLS=$CACHE/bin
[[ :$PATH: == *:$TOOLS:* ]] || export PATH=$TOOLS:$PATH
PYTHON=python$(<"$ROOT/.python-version")
DEPENDENCY_PLUGIN=org.apache.maven.plugins:maven-dependency-plugin:3.11.0

# need_tool COMMAND RELEASE FUNCTION: unless the command is that release or later, has the function put it in TOOLS.
need_tool() {
    local found
    found=$({ "$1" --version || "$1" version; } 2>/dev/null | grep -oE '[0-9]+\.[0-9.]+' | head -n 1) || true
    printf '%s\n' "$2" "${found:-0}" | sort --check=quiet --version-sort && return
    mkdir -p "$TOOLS"
    locked "tool-$1" "$3" >&2
    hash -r
}

# link_conda SPEC COMMAND...
link_conda() {
    local prefix name
    prefix=$(need_conda "$1")
    for name in "${@:2}"; do
        printf '#!/bin/sh\nexec "%s" "$@"\n' "$prefix/bin/$name" | add_tool "$name"
    done
}

# add_tool NAME: takes a script from standard input.
add_tool() {
    install /dev/stdin "$TOOLS/$1"
}

# conda-forge's compiler, on Debian's headers and libraries. Only its sanitizers come from its own folder.
add_gcc() {
    local prefix name
    prefix=$(need_conda gxx_impl_linux-64=16)
    rm -f "$prefix"/lib/gcc/*/*/specs # It would put that folder on every program's search path.
    for name in cc gcc c++ g++; do
        add_tool "$name" <<END
#!/bin/sh
case "\$*" in *-fsanitize=*) set -- "\$@" "-Wl,-rpath,$prefix/lib" ;; esac
exec "$prefix/bin/$(uname -m)-conda-linux-gnu-$name" --sysroot=/ "\$@"
END
    done
}

# From PyPI, because conda-forge's would find its own libraries before Debian's.
add_cmake() {
    local venv
    need_packages python3-venv
    venv=$(cached "$CACHE/cmake-4.4" fill_venv /usr/bin/python3 'cmake==4.4.*')
    ln -sf "$venv"/lib/python*/site-packages/cmake/data/bin/{cmake,ctest,cpack} "$TOOLS"
}

add_python() {
    link_conda "python=${PYTHON#python}" "$PYTHON"
}

# It trusts the machine's certificate authorities, as Debian's Java would.
add_java() {
    local prefix
    prefix=$(need_conda openjdk=25)
    need_packages p11-kit
    trust extract --overwrite --format=java-cacerts --filter=ca-anchors --purpose=server-auth \
        "$prefix/lib/jvm/lib/security/cacerts"
    link_conda openjdk=25 java javac keytool
}

# conda-forge's Maven is older, and fetches this one.
add_maven() {
    local older
    older=$(need_conda maven=3.9 openjdk=25)
    "$older/bin/mvn" --batch-mode --quiet "$DEPENDENCY_PLUGIN:unpack" -DoutputDirectory="$CACHE" \
        -DmarkersDirectory="$older" -Dartifact=org.apache.maven:apache-maven:3.10.3:tar.gz:bin
    ln -sf "$CACHE/apache-maven-3.10.3/bin/mvn" "$TOOLS"
}

# With GOTOOLCHAIN=auto, it fetches the release that a go.mod asks for.
add_go() {
    link_conda go-nocgo=1.26 go gofmt
}
