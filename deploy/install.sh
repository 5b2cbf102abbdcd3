#!/bin/sh
# Install textcls under PREFIX, with its kernels compiled and a model of the sample corpus.
# Usage, from the repository's root: install.sh PREFIX
set -eu
prefix=$1

python3 -m venv --without-pip "$prefix"
python3 -m pip --python "$prefix/bin/python" install --quiet --no-cache-dir \
    --constraint requirements.lock .
install -m 755 deploy/entrypoint.sh "$prefix/bin/"

# Test suites, and jieba's neural tagger and keyword tables, are never loaded.
packages=$("$prefix/bin/python" -c 'import site; print(site.getsitepackages()[0])')
(cd "$packages" && rm -rf jieba/lac_small jieba/analyse numba/tests numba/cuda/tests)
find "$packages/numpy" "$packages/scipy" "$packages/sklearn" -type d -name tests -prune \
    -exec rm -rf {} +

export NUMBA_CACHE_DIR="$prefix/kernels"
sample=workers/demo/sample_news.jsonl
"$prefix/bin/textcls" train "$sample" --output "$prefix/sample.model"
"$prefix/bin/textcls" predict "$prefix/sample.model" "$sample" >/dev/null
"$prefix/bin/python" -I - "$prefix/sample.model" <<'PYTHON'
import sys

from textcls.features.live_idf import guarded_idf
from textcls.modelfile import read_model

model = read_model(sys.argv[1])
model.warm_up()
guarded_idf(model, model.tally(model.sample))
PYTHON
chmod -R a+rX "$prefix"
