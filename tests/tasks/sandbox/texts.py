"""Awkward values. Those that look like code would, if run, make the file `ran` in the script's own folder."""

from random import Random

MARKERS = [
    *("$(touch ran)", "`touch ran`", "; touch ran;", "'; touch ran; '", '"; touch ran; "', "\ntouch ran\n"),
    *("a[$(touch ran)]", "<(touch ran)", "\nEOF\ntouch ran\n", "{open('ran', 'w')}"),
    *("' + str(open('ran', 'w')) + '", '"""; open("ran", "w"); """'),
]
PIECES = [
    *"'\"\\$`%;&|<>(){}[]*?!#~=,- \t\n\r\x01\x7f\x85\u2028aé東😀",
    *("\r\n", "\\n", "\\\n", "${v0}", "%%v0%%", "$HOME", "%s", "{0}", "'''", "-n", "{1..3}", "/*", *MARKERS),
]


def awkward_texts(seed, count=40):
    random = Random(seed)

    def piece():
        return random.choice(PIECES) if random.random() < 0.9 else chr(random.randrange(1, 0xD800))

    return ["", *PIECES, *("".join(piece() for _ in range(random.randint(2, 8))) for _ in range(count))]


def for_each(template, texts):
    """Code that repeats the template for each text, with a parameter of its own in place of V, and its values."""
    values = {f"v{index}": text for index, text in enumerate(texts)}
    return "".join(
        template.replace("${V}", f"${{{name}}}").replace("%V%", f"%{name}%") + "\n" for name in values
    ), values
