"""Secrets and personal data by their form. RE2 finds the candidates in linear time, and Python checks each."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, Literal

from rolecall._internal.names import fold
from rolecall._internal.secrets.placeholders import Span

SHORTEST = 8  # a shorter value that nothing labels may as well be an ordinary word
_CACHE_BYTES = 8 << 20  # random ids fill whatever cache RE2 is given

PERSONAL = ("email", "card", "iban", "phone", "id")  # the kinds that are personal data, and not credentials
_PERSONAL_FIELDS = ("cardnumber", "cvv", "cvc", "iban", "ssn")
# A field whose folded name ends in one of these is secret, whatever it holds.
_FIELDS = (
    *("password", "passwd", "passphrase", "pwd", "secret", "token", "authorization", "cookie", "credentials"),
    *("apikey", "accesskey", "secretkey", "privatekey", *_PERSONAL_FIELDS),
)
_LABELS = "|".join(re.sub("(key|number)$", r"[_ -]?\1", name) for name in _FIELDS)  # the same, in text
_PAGING = re.compile(rb"(?i)(page|next|continuation)[_ -]?token$")  # a place in a list, which a replay needs
_LOOKUP_KEY = re.compile(
    r"(public|publishable|site|partition|sort|range|hash|row|foreign|cache|memory|input|output|state|object|s3|project"
    r"|issue|idempotency|routing)keys?$"
)
_VALUE = re.compile(
    rb"""(?ix) \\"(?P<escaped>[^"\n]*?)\\" | "(?P<double>(?:[^"\\\n]|\\.)*+) | b?'(?P<single>[^'\n]*)'
    | `(?P<code>[^`\n]*)` | (?P<nested>\[[^][]*] | \{[^{}]*})(?![^\s,;&"'}\])])
    | (?:(?:bearer|basic|token|api-?key)\ +)? (?P<bare>(?:[^\s,;&"'{}] | [;&](?![\w.-]++=|\s|$))++)"""
)
_EMPTY = (b"", b"0", b"[]", b"{}", b"null", b"None", b"true", b"false")
_ELEMENT = re.compile(rb"(?P<text>[^<]*)</")
_LINE = re.compile(rb"""(?P<cookies>[\w.-]+=[^\n"']*)""")

_GAP = r"(?:[ -]|\xc2\xa0|\xe2\x80[\xaf\x87\x89\x91])"  # with the no-break kinds
_LETTER = r"\w\x80-\xff"
_TOP_LEVEL = r"(?:[A-Za-z]{2,}|(?:[\xd0-\xd1][\x80-\xbf]|[\xe4-\xe9][\x80-\xbf]{2}){2,})"  # Latin, Cyrillic, Han
_IBAN_LENGTHS = {
    country.encode(): length
    for length, countries in {
        15: "NO", 16: "BE", 18: "DK FI FO GL NL", 19: "MK SI", 20: "AT BA EE KZ LT LU XK", 21: "CH HR LI LV",
        22: "BG BH CR DE GB GE IE ME RS VA", 23: "AE GI IL IQ TL", 24: "AD CZ ES MD PK RO SA SE SK TN VG",
        25: "LY PT ST", 26: "IS TR", 27: "FR GR IT MC MR SM", 28: "AL AZ BY CY DO GT HU LB PL SV",
        29: "BR EG PS QA UA", 30: "JO KW MU", 31: "MT SC", 32: "LC", 33: "RU",
    }.items()
    for country in countries.split()
}  # fmt: skip
_ISSUED = re.compile(rb"4(\d{12}|\d{15}|\d{18})|(5[0-8]|2[2-7]|35|6\d)\d{14}(\d{3})?|3[47]\d{13}|3[0689]\d{12}")

_Extent = tuple[int, int] | None  # where a secret starts and ends, or None for a candidate that is none
_Check = Callable[[bytes, int, int], _Extent]


def is_sensitive(field: str) -> bool:
    return fold(field).endswith(_FIELDS) and not _PAGING.search(fold(field).encode())


def is_lookup_key(name: str) -> bool:
    """Whether that is the name of a key that opens nothing, such as `sort_key`."""
    return bool(_LOOKUP_KEY.search(fold(name)))


def _starts_word(raw: bytes, start: int) -> bool:
    """An underscore is a break (`KEY_sk-…`), and so is an escape that was never decoded (`\\n`, `%20`)."""
    before = raw[max(start - 3, 0) : start]
    return not before[-1:].isalnum() or before[-2:-1] == b"\\" or before[:1] == b"%"


def _stands_alone(raw: bytes, start: int, end: int) -> bool:
    """Not a part of an order number, a UUID, a time or a decimal."""
    is_joined_before = re.search(rb"\w-$|\d[.:]$", raw[max(start - 2, 0) : start])
    is_joined_after = re.match(rb"\w|-\w|[.:]\d", raw[end : end + 2])
    return _starts_word(raw, start) and not (is_joined_before or is_joined_after)


def is_random(value: bytes) -> bool:
    return bool(re.search(rb"\d", value) or re.search(rb"[a-z][A-Z]", value))


def _whole(raw: bytes, start: int, end: int) -> _Extent:
    return start, end


def _key(raw: bytes, start: int, end: int) -> _Extent:
    sure = raw.startswith((b"sk-proj-", b"sk-ant-", b"sk_live_"), start)
    plausible = _starts_word(raw, start) and (is_random(raw[start:end]) or raw[start:end].count(b"-") < 2)
    return (start, end) if sure or plausible else None


def _last_word(raw: bytes, start: int, end: int) -> _Extent:
    value = raw[start:end].split()[-1].rstrip(b".,;")
    at = raw.rindex(value, start, end)
    return (at, at + len(value)) if is_random(value) or len(value) > 24 else None


def _field_value(raw: bytes, start: int, end: int) -> _Extent:
    """What follows a label such as `password:`."""
    label = raw[start:end].lower()
    in_word = label.startswith((b"iban", b"ssn")) and re.fullmatch(rb"[a-z]{2}", raw[max(start - 1, 0) : start + 1])
    if in_word or raw.startswith((b"[redacted-", b"= "), end) or _PAGING.search(raw[max(start - 16, 0) : start + 5]):
        return None
    line = _LINE.match(raw, end) if label.startswith(b"cookie") else None
    found = line or (_ELEMENT if label.startswith(b"<") else _VALUE).match(raw, end)
    if not found:
        return None
    group = found.lastgroup or 0
    value = found[group]
    if (
        value in _EMPTY
        or value.startswith(b"[redacted-")
        or value == b"["
        or (group == "nested" and b"[redacted-" in value)
    ):
        return None
    if group == "bare" and b"=" not in label and len(value) < 40:  # it may be prose, or the next label
        is_loose = label.startswith((b"cookie", b"credential")) or b"\n" in label
        is_word = is_loose or label.startswith((b"secret", b"token", b"authoriz"))
        if (is_word and not is_random(value)) or (is_loose and (len(value) < 6 or value.endswith(b":"))):
            return None
    return found.span(group)


def _url_password(raw: bytes, start: int, end: int) -> _Extent:
    user, colon, rest = raw[start + 3 : end - 1].partition(b":")
    if b"/" in rest and re.match(rb"\d*[/?#]", rest):  # a port, and an @ further on
        return None
    if not colon:  # a token in place of a name
        return (start + 3, end - 1) if len(user) >= 16 else None
    return start + 4 + len(user), end - 1


def _query_value(raw: bytes, start: int, end: int) -> _Extent:
    name, value = re.split(rb"=|%3[Dd]", raw[start:end], maxsplit=1)
    value_start, value = end - len(value), value.rstrip(b".:")
    if _PAGING.search(name) or is_lookup_key(name.decode()):
        return None
    shortest = 20 if name.lower().endswith(b"code") else SHORTEST  # not a voucher's or a country's
    return (value_start, value_start + len(value)) if len(value) >= shortest else None


def _is_template(value: bytes) -> bool:
    """Whether it is a placeholder such as `<password>` or `$PASSWORD`, or is masked already."""
    return value.startswith((b"*", b"<", b"{", b"$"))


def _printed_url_password(raw: bytes, start: int, end: int) -> _Extent:
    span = _url_password(raw, start, end)
    return None if span and _is_template(raw[span[0] : span[1]]) else span


def _printed_field_value(raw: bytes, start: int, end: int) -> _Extent:
    """Printed lines hold source code and ordinary arguments too, so a label alone is not enough."""
    offset = max(start - 16, 0)
    near = raw[offset : end + 128]  # to read all of each value that is then turned down would take quadratic time
    if not (span := _field_value(near, start - offset, end - offset)):
        return None
    value = near[span[0] : span[1]]
    is_personal = fold(raw[start:end].decode(errors="replace")).startswith(_PERSONAL_FIELDS)
    is_code = re.search(rb"[(\[{]", value) and near[span[0] - 1] not in b"\"'"
    if len(value) < SHORTEST or not is_random(value) or is_personal or is_code or _is_template(value):
        return None
    return _field_value(raw, start, end)


def _email(raw: bytes, start: int, end: int) -> _Extent:
    if raw[start - 1 : start] == b"\\" and raw[start : start + 1] in (b"n", b"r", b"t"):
        start += 1
    return None if re.search(rb"@\d+x\.(png|jpe?g|svg|webp)$", raw[start:end]) else (start, end)


def _card(raw: bytes, start: int, end: int) -> _Extent:
    digits = re.sub(rb"\D", b"", raw[start:end])
    total = sum(
        int(digit) if n % 2 == 0 else sum(divmod(int(digit) * 2, 10)) for n, digit in enumerate(digits.decode()[::-1])
    )
    return (start, end) if total % 10 == 0 and _ISSUED.fullmatch(digits) and _stands_alone(raw, start, end) else None


def _iban(raw: bytes, start: int, end: int) -> _Extent:
    length = _IBAN_LENGTHS.get(raw[start : start + 2].upper(), 0)
    places = [found.end() for found in re.finditer(rb"[A-Za-z0-9]", raw[start:end])][:length]
    if not length or len(places) < length:
        return None
    end = start + places[-1]  # the country says where it ends, whatever follows
    text = re.sub(rb"[^A-Za-z0-9]", b"", raw[start:end]).decode()
    valid = int("".join(str(int(char, 36)) for char in text[4:] + text[:4])) % 97 == 1
    return (start, end) if valid and _starts_word(raw, start) else None


def _phone(raw: bytes, start: int, end: int) -> _Extent:
    count = len(re.findall(rb"\d", raw[start:end]))
    return (start, end) if 9 <= count <= 18 and _stands_alone(raw, start, end) else None


_KEY_PREFIXES = (
    r"sk-|[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|hf_|gsk_|xai-|pplx-|tvly-|npm_|pypi-"
    r"|lsv2_|AIza|ya29\."
)
_Form = tuple[str, str, _Check]  # a kind, a pattern and its check
_CREDENTIALS: list[_Form] = [
    ("key", r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY-----|$)", _whole),
    ("key", rf"(?:{_KEY_PREFIXES})[\w-]{{16,}}|(?:AKIA|ASIA)[A-Z0-9]{{16}}|SG\.[\w-]{{16,}}\.[\w-]{{16,}}", _key),
    ("key", r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*", _whole),
    ("secret", r"(?i:bearer|basic) +[\w.~+/=-]{8,}|(?i:password|passphrase) (?:is|was) \S{4,}", _last_word),
    (
        "secret",
        rf"""(?i:{_LABELS})(?:\\?["']|[*`]{{0,2}})[ \t]{{0,8}}(?:=>|[:=])(?:\*\*| [|>]-?\n)?\s*"""
        rf"""|<(?i:{_LABELS})>|--(?:password|passwd) +""",
        _field_value,
    ),
    ("secret", r"""://[^\s/"'@:]*(?::[^\s/"']+)?@""", _url_password),
    ("secret", r"""://[^\s/"'@:\[]+:[^\s/"'@]*/[^\s"'@]*@""", _url_password),
]
_IN_A_QUERY: _Form = (
    "secret",
    r"(?:[?&;]|%3[Ff]|%26|\\u0026)"
    r"(?i:[\w.-]{0,40}(?:key|token|secret|password|signature|credential)|(?:[\w.-]{0,40}[_-])?(?:sig|auth|pass|jwt)"
    r"""|appid|code)(?:=|%3[Dd])[^\s&;#,"'`<>()\[\]{}\\]+""",
    _query_value,
)
_PERSONAL: list[_Form] = [
    (
        "email",
        # Its dots may be escaped, as in a rule's pattern.
        rf"[{_LETTER}](?:[{_LETTER}.%+'-]|\\[.+])*(?:@|%40|\xef\xbc\xa0)(?:[{_LETTER}-]+\\*\.)+{_TOP_LEVEL}",
        _email,
    ),
    (
        "card",
        rf"[2-6]\d{{3}}(?:(?:{_GAP}\d{{4}}){{3}}|(?:\.\d{{4}}){{3}}|{_GAP}\d{{6}}{_GAP}\d{{4,5}}|\d{{9,}})",
        _card,
    ),
    ("iban", rf"[A-Za-z]{{2}}\d\d(?:{_GAP}?[A-Za-z0-9]{{4}}){{2,7}}(?:{_GAP}?[A-Za-z0-9]{{1,4}})", _iban),
    (
        "phone",
        rf"\+[1-9]\d{{0,2}}(?:(?:{_GAP}|\.)?(?:\(\d{{1,4}}\)|\d{{1,4}})){{2,6}}"
        rf"|(?:1{_GAP})?(?:\(\d{{3}}\){_GAP}?|[2-9]\d\d(?:{_GAP}|\.))\d{{3}}(?:{_GAP}|\.)\d{{4}}"
        rf"|0[1-9]\d{{1,3}} \d{{3,4}} ?\d{{3,4}}|0[1-9](?:[ .]\d\d){{4}}",
        _phone,
    ),
    ("id", r"\d{3}-\d\d-\d{4}", _phone),
]

_WHEN_PRINTED: dict[_Check, _Check] = {_field_value: _printed_field_value, _url_password: _printed_url_password}
Scope = Literal["all", "credentials", "printed", "earlier"]
_FORMS: dict[Scope, list[_Form]] = {
    "all": [*_CREDENTIALS, _IN_A_QUERY, *_PERSONAL],
    "credentials": [*_CREDENTIALS, _IN_A_QUERY],
    "printed": [(kind, form, _WHEN_PRINTED.get(check, check)) for kind, form, check in (*_CREDENTIALS, _IN_A_QUERY)],
    "earlier": [*_CREDENTIALS, *_PERSONAL],  # recordings of formats 1 and 2 replay only if these find what they did
}


def byte_options(most_bytes: int) -> Any:
    """For RE2, to search bytes and not characters."""
    import re2

    options = re2.Options()
    options.encoding, options.max_mem = re2.Options.Encoding.LATIN1, most_bytes
    return options


@cache
def _compiled(pattern: str) -> Any:
    import re2

    return re2.compile(pattern.encode(), byte_options(_CACHE_BYTES))


@cache
def _compiled_set(scope: Scope) -> Any:
    import re2

    every = re2.Set.SearchSet(byte_options(_CACHE_BYTES))
    for _, pattern, _ in _FORMS[scope]:
        every.Add(pattern.encode())
    every.Compile()
    return every


def find(raw: bytes, scope: Scope = "all") -> Iterator[Span]:
    """Each secret in UTF-8 text. They may overlap."""
    for index in sorted(_compiled_set(scope).Match(raw) or ()):  # one pass says which forms are worth looking for
        kind, pattern, check = _FORMS[scope][index]
        position = 0
        while found := _compiled(pattern).search(raw, position):
            start, end = found.span()
            if span := check(raw, start, end):
                yield *span, kind
                position = max(span[1], start + 1)
            else:  # a short false start may overlap a true one
                position = start + 4 if kind in ("card", "iban") and end - start < 60 else end
