"""Cut a text into sentences, and say which and how many the classifier reads."""

import re

from memstore.values.normalise import Span

_SHORTEST = 12  # a fragment says too little to be judged alone, so it joins what follows
_LONGEST = 400
_LONGEST_NAME = 4  # in Han characters

_BREAK = re.compile(
    r"[.!?。\n](?:"  # the search skips other characters quickly, if a set comes first
    # A full stop, unless it ends a title, a common abbreviation or an initial.
    r"(?<=\.)(?<!\b[A-Za-z]\.)(?<!\b(?:Mr|Ms|Dr|St|No|no|Nr|vs|Sr|Jr|Co|Rd|ca)\.)"
    r"(?<!\b(?:Mrs|Sra|Mme|Ltd|Inc|Apt|Ave|etc)\.)"
    r"(?<!\b(?:Prof|Corp|acct|incl)\.)(?<!approx\.)[\"')]?(?=\s)"
    # An exclamation mark may be the end of a password, with more of the sentence to come.
    r"|(?<=[!?])[\"')]?(?=\s{1,8}[^\sa-z])|(?<=。)"
    # A line that is only wrapped, or that ends in a colon, goes on.
    r"|(?<=\n)(?<![:,]\n)(?! {0,8}[a-z]+ [a-z]))"
)
# A time to the second at the head of a line, and soon after it a level, a process id or a field.
_LOG_LINE = re.compile(
    r"[^\n]{0,80}?\d\d:\d\d:\d\d[^\n]{0,80}?"
    r"(?:\b(?:TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|FATAL|CRITICAL|GET|POST)\b|\[\w+\]|\w=\S|kernel:)"
)
_CODE = re.compile(r"[{}=\\]|\w[(\[]|\w_\w|\w::\w|^--?[a-z]|[a-z]\.[a-z]{2}|/\w+/|[)\]];")
_KANA_OR_HANGUL = re.compile(r"[ぁ-ヿ가-힣]")
_HAN = re.compile("[一-鿿]")
_PLAIN_WORD = re.compile(r"(?<!\S)[A-Za-z]+(?![^\s.,])")
_NOT_LATIN = re.compile(r"[^\W\x00-\u024f]")
_OTHER_SCRIPT = re.compile(r"[^\W\x00-\u024fぁ-ヿ一-鿿가-힣]")


class Quota:
    """How many more sentences the transformer may read. Strings that share one share its bound."""

    left = 16


def sentences(text: str) -> list[Span]:
    """Spans without their surrounding white space. A very long sentence is cut between words."""
    spans: list[Span] = []
    start = 0
    for end in [*(match.end() for match in _BREAK.finditer(text)), len(text)]:
        if end - start < _SHORTEST and end < len(text):
            continue
        while start < end:
            stop = end
            if end - start > _LONGEST:
                space = text.rfind(" ", start + _LONGEST // 2, start + _LONGEST * 3 // 4)
                stop = space if space > 0 else start + _LONGEST * 3 // 4
            piece = text[start:stop]
            if stripped := piece.strip():
                first = stop - len(piece.lstrip())
                spans.append((first, first + len(stripped)))
            start = stop
    return spans


def is_prose(text: str, start: int, end: int) -> bool:
    """Whether the classifier can read this sentence of the text: it is not code, a log or another script."""
    reach = max(start - _LONGEST, 0)
    if _LOG_LINE.match(text, text.rfind("\n", reach, start) + 1 or reach):
        return False
    sentence = text[start:end]
    if sentence.isascii():
        chunks = sentence.split()
        code = sum(1 for chunk in chunks if _CODE.search(chunk))
        return code < 2 or code <= len(chunks) / 2
    # Without kana or Hangul beside them, Han characters are Chinese.
    unread = len((_OTHER_SCRIPT if _KANA_OR_HANGUL.search(sentence) else _NOT_LATIN).findall(sentence))
    # A name in another script leaves a sentence readable. Paths and terms in ours do not make it so.
    is_chinese = len(_HAN.findall(sentence)) > max(_LONGEST_NAME, len(_PLAIN_WORD.findall(sentence)))
    return unread * 3 < sum(map(str.isalpha, sentence)) and not (unread and is_chinese)
