"""Tokens that announce their vendor with a prefix.

Least lengths are below the vendors' own: formats grow, and part of a token is still worth hiding.
"""

import re

from memstore.detect.pattern import Pattern

_ALNUM = "[A-Za-z0-9]"
_WORD = r"\w"
_URL_SAFE = r"[\w-]"
_BASE64 = r"[\w+/=-]"
_DOTTED = r"[\w.-]"
_HEX = "[0-9a-fA-F]"
_UPPER = "[A-Z0-9]"
_URL_ENCODED = r"[\w%+/=-]"
_GITLAB = (
    "glpat- gldt- glrt- glrtr- glptt- glcbt- gloas- glagent- glimt- glsoat- glffct- glft- glwt- GR1348941"
)

# Vendor, prefixes, the body's alphabet and least length, and a sample body.
_FORMATS = (
    ("1password", "ops_eyJ", _BASE64, 40, "<a200>"),
    ("adobe", "p8e-", _URL_SAFE, 28, "<a32>"),
    ("age", "AGE-SECRET-KEY-1", _UPPER, 40, "<u58>"),
    ("alibaba", "LTAI", _ALNUM, 12, "<a20>"),
    ("anthropic", "sk-ant-", _URL_SAFE, 16, "api03-<a93>AA"),
    ("artifactory", "AKCp cmVmdGtu", _ALNUM, 40, "<a69>"),
    ("atlassian", "ATATT3 ATCTT3 ATBB", _BASE64, 24, "<a180>"),
    ("aws", "AKIA ASIA ABIA ACCA", _UPPER, 14, "<u16>"),
    ("aws-bedrock", "ABSK bedrock-api-key-", _BASE64, 60, "<a120>"),
    ("brevo", "xkeysib- xsmtpsib-", _URL_SAFE, 32, "<h64>-<a16>"),
    ("buildkite", "bkua_ bkct_", _WORD, 30, "<h40>"),
    ("cerebras", "csk-", _ALNUM, 40, "<h48>"),
    ("circleci", "CCIPAT_ CCIPRJ_", _WORD, 30, "<a22>_<h40>"),
    ("clojars", "CLOJARS_", _HEX, 40, "<h60>"),
    ("cloudflare", "cfut_ cfat_ cfk_ cfast_", _ALNUM, 36, "<a40><h8>"),
    ("contentful", "CFPAT-", _URL_SAFE, 30, "<a43>"),
    ("databricks", "dapi", _HEX, 28, "<h32>"),
    ("digitalocean", "dop_v1_ doo_v1_ dor_v1_", _ALNUM, 20, "<h64>"),
    ("docker", "dckr_pat_ dckr_oat_", _URL_SAFE, 16, "<a27>"),
    ("doppler", "dp.pt. dp.st. dp.sa. dp.ct. dp.scim. dp.audit.", _DOTTED, 24, "<a43>"),
    ("dropbox", "sl.", _DOTTED, 100, "<a136>"),
    ("dynatrace", "dt0c01.", _DOTTED, 40, "<u24>.<u64>"),
    ("e2b", "e2b_", _HEX, 36, "<h40>"),
    ("easypost", "EZAK EZTK", _ALNUM, 48, "<a54>"),
    ("facebook", "EAAB EAAC EAAG EAAM", _ALNUM, 60, "<a140>"),
    ("figma", "figd_", _URL_SAFE, 24, "<a40>"),
    ("firecrawl", "fc-", _HEX, 32, "<h32>"),
    ("fly", "fo1_ fm1a_ fm1r_ fm2_", _BASE64, 36, "<a43>"),
    ("gemini", "AQ.", _URL_SAFE, 30, "Ab<a48>"),
    ("github", "ghp_ gho_ ghu_ ghs_ ghr_", _WORD, 16, "<a36>"),
    ("github-fine-grained", "github_pat_", _WORD, 20, "<a22>_<a59>"),
    ("gitlab", _GITLAB, _DOTTED, 14, "<a20>"),
    ("google-api", "AIza", _URL_SAFE, 20, "Sy<a33>"),
    ("google-client", "GOCSPX-", _URL_SAFE, 16, "<a28>"),
    ("google-oauth", "ya29. 1//0", _DOTTED, 24, "<a100>"),
    ("grafana", "glsa_ glc_", _BASE64, 24, "<a32>_<h8>"),
    ("groq", "gsk_", _ALNUM, 24, "<a52>"),
    ("heroku", "HRKU-", _URL_SAFE, 30, "<a60>"),
    ("hubspot", "pat-na1- pat-na2- pat-eu1-", _URL_SAFE, 24, "<h8>-<h4>-<h4>-<h4>-<h12>"),
    ("huggingface", "hf_ api_org_", _ALNUM, 24, "<a34>"),
    ("langsmith", "lsv2_pt_ lsv2_sk_", _WORD, 24, "<h32>_<h10>"),
    ("linear", "lin_api_ lin_oauth_", _ALNUM, 20, "<a40>"),
    ("llama-cloud", "llx-", _ALNUM, 36, "<a48>"),
    ("mailersend", "mlsn.", _ALNUM, 30, "<h64>"),
    ("mailgun", "key-", _HEX, 32, "<h32>"),
    ("mapbox", "sk.eyJ", _DOTTED, 40, "<a60>.<a22>"),
    ("neon", "napi_", _ALNUM, 48, "<a64>"),
    ("netlify", "nfp_", _ALNUM, 24, "<a36>"),
    ("new-relic", "NRAK- NRII- NRAA-", _URL_SAFE, 20, "<u27>"),
    ("notion", "ntn_ secret_", _ALNUM, 36, "<a46>"),
    ("npm", "npm_", _ALNUM, 24, "<a36>"),
    ("nvidia", "nvapi-", _URL_SAFE, 30, "<a64>"),
    ("openrouter", "sk-or-v1-", _ALNUM, 20, "<h64>"),
    ("openai", "sk-", _URL_SAFE, 18, "proj-<a74>T3BlbkFJ<a74>"),
    ("openshift", "sha256~", _URL_SAFE, 36, "<a43>"),
    ("perplexity", "pplx-", _ALNUM, 30, "<a48>"),
    ("pinecone", "pcsk_", _WORD, 30, "<a6>_<a63>"),
    ("planetscale", "pscale_tkn_ pscale_pw_ pscale_oauth_", _DOTTED, 24, "<a43>"),
    ("posthog", "phx_", _ALNUM, 36, "<a47>"),
    ("postman", "PMAK- PMAT-", _URL_SAFE, 24, "<h24>-<h34>"),
    ("prefect", "pnu_", _ALNUM, 30, "<a36>"),
    ("pulumi", "pul-", _HEX, 36, "<h40>"),
    ("pypi", "pypi-AgE", _URL_SAFE, 20, "IcHlwaS5vcmc<a120>"),
    ("readme", "rdme_", _ALNUM, 48, "<h70>"),
    ("render", "rnd_", _ALNUM, 24, "<a28>"),
    ("replicate", "r8_", _ALNUM, 30, "<a37>"),
    ("rubygems", "rubygems_", _HEX, 40, "<h48>"),
    ("runpod", "rpa_", _ALNUM, 30, "<u40><a6>"),
    ("sendgrid", "SG.", _DOTTED, 24, "<a22>.<a43>"),
    ("sentry", "sntrys_ sntryu_", _BASE64, 30, "<h64>"),
    ("shopify", "shpat_ shpca_ shppa_ shpss_", _ALNUM, 20, "<h32>"),
    ("slack", "xoxb- xoxp- xoxa- xoxr- xoxs- xoxe- xoxc- xapp-", _URL_SAFE, 12, "<d12>-<d13>-<a24>"),
    ("slack-cookie", "xoxd-", _URL_ENCODED, 24, "<a40>%2B<a60>%3D"),
    ("sonar", "squ_ sqp_ sqa_", _HEX, 36, "<h40>"),
    ("sourcegraph", "sgp_", _WORD, 36, "<h16>_<h40>"),
    ("square", "sq0atp- sq0csp- EAAA", _URL_SAFE, 22, "<a43>"),
    ("stripe", "sk_live_ sk_test_ rk_live_ rk_test_ sk_prod_", _WORD, 10, "<a24>"),
    ("stripe-webhook", "whsec_", _BASE64, 16, "<a32>"),
    ("supabase", "sbp_ sb_secret_", _URL_SAFE, 24, "<h40>"),
    ("tailscale", "tskey-", _URL_SAFE, 20, "auth-<a12>-<a32>"),
    ("tavily", "tvly-", _URL_SAFE, 24, "dev-<a32>"),
    ("together", "tgp_v1_", _URL_SAFE, 30, "<a43>"),
    ("twilio", "SK", _HEX, 32, "<h32>"),
    ("vault", "hvs. hvb. hvr.", _URL_SAFE, 20, "<a90>"),
    ("vercel", "vcp_ vci_ vca_ vcr_ vck_ vercel_blob_rw_", _URL_SAFE, 20, "<a56>"),
    ("wandb", "wandb_v1_", _URL_SAFE, 24, "<a27>_<a49>"),
    ("xai", "xai-", _ALNUM, 40, "<a80>"),
)

_STAND_IN = re.compile(r"(?i)x{8}|(?<![a-z])(?:your|placeholder|redacted)[_-]|[_-]here$")
_WORDS_ONLY = re.compile(r"(?:(?:[A-Z]?[a-z]{1,14}|[A-Z]{1,14})(?:[_./-]|$)){3,}+")


def _is_real(token: str) -> bool:
    """Not a stand-in from documentation, nor a name such as `sk-learn-style-estimators`."""
    return not (_STAND_IN.search(token) or _WORDS_ONLY.fullmatch(token))


def _is_distinct(prefix: str) -> bool:
    """A short or all-letter prefix also occurs inside words and base64, so it must start its word."""
    return len(prefix) > 3 and prefix[-1] in "_-" and prefix not in ("key-", "secret_", "napi_")


def _pattern(vendor: str, prefixes: str, alphabet: str, least: int, sample: str) -> Pattern:
    starts = prefixes.split()
    choices = (
        re.escape(start) if _is_distinct(start) else rf"(?<![A-Za-z0-9]){re.escape(start)}"
        for start in starts
    )
    return Pattern(
        id=f"{vendor}-token",
        sensitivity="credential",
        regex=rf"(?:{'|'.join(choices)}){alphabet}{{{least},}}(?<!\.)",
        cased=True,
        needs_digit=False,
        keywords=", ".join(f"*{start}*" if _is_distinct(start) else f"{start}*" for start in starts),
        alone=0.99,
        accept=_is_real,
        hits=tuple(f"use ⟦{start}{sample}⟧ for now" for start in starts),
        misses=(f"they begin with {starts[0]} as a rule", starts[0] + "x" * (least + 8)),
    )


PATTERNS = tuple(_pattern(*row) for row in _FORMATS)
