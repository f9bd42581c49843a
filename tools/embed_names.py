"""Makes the file for open.embeddings: a text vector for each class and predicate name.

pip install sentence-transformers
nesy check CONF --json > names.json
python tools/embed_names.py names.json embeddings.json
"""

import argparse
import importlib
import json
import sys
from pathlib import Path

KINDS = ("classes", "predicates")


def read_names(path: Path) -> dict[str, list[str]]:
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        sys.exit(f"{path}: not valid JSON: {error}")
    vocabulary = content.get("vocabulary", content) if isinstance(content, dict) else None
    names = {}
    for kind in KINDS:
        listed = vocabulary.get(kind) if isinstance(vocabulary, dict) else None
        if not (listed and isinstance(listed, list) and all(isinstance(n, str) for n in listed)):
            sys.exit(
                f'{path}: has no list of names under "{kind}"; expected a run\'s vocabulary.json '
                "or the output of `nesy check CONF --json`"
            )
        names[kind] = listed
    return names


def embed(names: list[str], model: str) -> dict[str, list[float]]:
    try:  # late, because it takes seconds
        library = importlib.import_module("sentence_transformers")
    except ImportError as error:
        sys.exit(f"{error}; run: pip install sentence-transformers")
    try:
        encoder = library.SentenceTransformer(model, device="cpu")
    except (OSError, ValueError) as error:
        sys.exit(f"cannot load the model {model}: {error}")
    vectors = encoder.encode([name.replace("_", " ") for name in names], normalize_embeddings=True)
    return {
        name: [round(value, 7) for value in vector]
        for name, vector in zip(names, vectors.tolist(), strict=True)
    }


def as_json(model: str, names: dict[str, list[str]], vectors: dict[str, list[float]]) -> str:
    """One name a line."""
    members = [f'"model": {json.dumps(model)}']
    for kind in KINDS:
        lines = (f"  {json.dumps(name)}: {json.dumps(vectors[name])}" for name in names[kind])
        members.append(f'"{kind}": {{\n' + ",\n".join(lines) + "\n}")
    return "{\n" + ",\n".join(members) + "\n}\n"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "names", type=Path, help="a run's vocabulary.json, or the output of nesy check --json"
    )
    parser.add_argument("out", type=Path, help="the JSON file to write")
    parser.add_argument(
        "--model",
        default="sentence-transformers/all-MiniLM-L6-v2",
        help="a Hugging Face model name or a folder (default: %(default)s)",
    )
    args = parser.parse_args()
    try:
        names = read_names(args.names)
        if args.out.exists() and args.out.samefile(args.names):
            sys.exit(f"{args.out}: is the input; name another file to write")
        vectors = embed(sorted({name for kind in KINDS for name in names[kind]}), args.model)
        args.out.write_text(as_json(args.model, names, vectors))
    except OSError as error:
        sys.exit(str(error))
    counts = " and ".join(f"{len(names[kind])} {kind}" for kind in KINDS)
    print(f"{args.out}: vectors for {counts}", file=sys.stderr)


if __name__ == "__main__":
    main()
