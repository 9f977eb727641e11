"""What a name says of the files and folders that are not memory."""

import re

CODE = "source code"
CACHE = "a cache, a lock file or installed packages"
MEDIA = "an image, a recording, a font or a laid-out document"
BUILT = "a program, a package or a model"


def _suffixes(reason: str, words: str) -> dict[str, str]:
    return {f".{word}": reason for word in words.split()}


_BY_SUFFIX = {
    **_suffixes(
        CODE,
        "py pyi pyx pxd js jsx mjs cjs ts tsx mts cts vue svelte astro css scss sass less go rs zig c h cc"
        " cpp cxx hh hpp cu m mm java kt kts scala groovy gradle clj cs fs vb swift dart rb php pl pm lua"
        " r jl ex exs erl hs ml nim sol sh bash zsh fish ps1 bat cmd tf proto graphql cmake asm snap",
    ),
    **_suffixes(CACHE, "pyc pyo map lock lockb sum tsbuildinfo"),
    **_suffixes(
        MEDIA,
        "png jpg jpeg gif webp avif heic bmp tif tiff ico icns svg psd mp3 wav ogg flac m4a mp4 mov webm avi"
        " mkv ttf otf woff woff2 eot pdf doc docx ppt pptx odt odp epub",
    ),
    **_suffixes(
        BUILT,
        "so dll dylib exe o a lib node wasm class jar war whl egg apk vsix nupkg mo onnx safetensors gguf pt"
        " pth ckpt h5 npy npz faiss",
    ),
}
_CACHE_FILE = re.compile(
    r"\.\w*cache|\.ds_store|\._.*|thumbs\.db|\.coverage|\.lock|.*-lock\.(?:json|yaml)|npm-shrinkwrap\.json"
)
_SETTINGS = re.compile(
    r"(?:package|composer|deno|project|[jt]sconfig(?:\..+)?)\.json|.*\.(?:schema\.json|ipynb)|\.git\w*|\.keep"
)

# Too common to be worth a line in a report.
UNLISTED_FOLDERS = frozenset(
    {".git", ".hg", ".svn", ".hypothesis", "node_modules", "__pycache__", "site-packages"}
)
CACHE_FOLDERS = UNLISTED_FOLDERS | {
    ".mypy_cache", ".pytest_cache", ".ruff_cache", ".tox", ".nox", ".next", ".nuxt", ".turbo", ".yarn",
    "__MACOSX", ".gradle", ".terraform", ".parcel-cache", ".aider.tags.cache.v3",
    ".aider.tags.cache.v4",
}  # fmt: skip
CACHE_SIGNS = ("pyvenv.cfg", "CACHEDIR.TAG")
MANIFESTS = frozenset({
    "pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "package.json", "deno.json", "Cargo.toml",
    "go.mod", "pom.xml", "build.gradle", "build.gradle.kts", "Gemfile", "composer.json", "pubspec.yaml",
    "mix.exs", "Package.swift", "CMakeLists.txt", "Makefile", "Dockerfile",
})  # fmt: skip
# In a project, these hold data that looks like memory and was made up, or broken on purpose.
SAMPLE_FOLDERS = frozenset({
    "test", "tests", "__tests__", "spec", "e2e", "fixtures", "__fixtures__", "testdata", "test_data",
    "test-data", "mocks", "__mocks__", "cassettes", "snapshots", "__snapshots__", "locales", "_locales",
    "i18n", "benchmark", "benchmarks", "eval", "evals", "evaluation", "datasets",
})  # fmt: skip
PROJECT_PAPERS = frozenset({"readme", "changelog", "license", "contributing", "code_of_conduct"})


def reason_not_to_read(name: str) -> str | None:
    name = name.lower()
    return _BY_SUFFIX.get(name[name.rfind(".") :]) or (CACHE if _CACHE_FILE.fullmatch(name) else None)


def is_settings(name: str) -> bool:
    """Whether a tool gave it this name, so that it is no memory even in a memory folder."""
    return bool(_SETTINGS.fullmatch(name.lower()))
