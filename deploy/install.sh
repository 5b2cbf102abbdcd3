#!/bin/sh
# Install textcls under PREFIX, with its kernels compiled and a model of the sample corpus.
# Usage, from the repository's root: [EXTRAS=parquet] install.sh PREFIX
set -eu
prefix=$1

python3 -m venv --without-pip "$prefix"
# Byte code is written only for the modules that the steps below import.
python3 -m pip --python "$prefix/bin/python" install --quiet --no-cache-dir --no-compile \
    --constraint requirements.lock ".${EXTRAS:+[$EXTRAS]}"
install -m 755 deploy/entrypoint.sh "$prefix/bin/"

# Never loaded: test suites, C sources and static libraries, and all of jieba but its dictionary.
(
    cd "$("$prefix/bin/python" -c 'import site; print(site.getsitepackages()[0])')"
    find numba numpy scipy sklearn -type d -name tests -prune -exec rm -rf {} +
    find numpy opencc scipy selectolax sklearn -type f \
        \( -name '*.a' -o -name '*.c' -o -name '*.pyx' \) -delete
    find jieba -mindepth 1 ! -name dict.txt -delete
)

export NUMBA_CACHE_DIR="$prefix/kernels"
unset PYTHONDONTWRITEBYTECODE
sample=$prefix/sample.jsonl
cp workers/demo/sample_news.jsonl "$sample"
"$prefix/bin/textcls" train "$sample" --output "$prefix/sample.model"
"$prefix/bin/textcls" predict "$prefix/sample.model" "$sample" >/dev/null
"$prefix/bin/python" -I deploy/warm_up.py "$prefix/sample.model"
chmod -R a+rX "$prefix"
