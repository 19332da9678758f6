"""Random DTPs, and a model that runs them one activity at a time in list order. It shares no code with the engine."""

import random
from dataclasses import dataclass, field
from itertools import combinations

PARTS = [("a", None), ("b", None), ("c", None), ("p", "actual"), ("p", "budget")]
DATASETS = [{"code": code, "columns": {"n": "bigint"}} for code in "abc"]
DATASETS.append({"code": "p", "columns": {"n": "bigint"}, "typologies": ["actual", "budget"]})
VARIABLES = ["X", "Y"]
PRIME = 1_000_003


@dataclass
class Work:
    """Computes a number from a dataset and a variable, and appends it, multiplies by it, or sets a variable to it."""

    code: str
    level: int
    kind: str
    source: str
    variable: str
    salt: int
    nap: float
    part: tuple
    scope: str
    sets: str
    empty: bool
    only_if_even: bool
    parity: int | None
    """If this is set, the activity's slice is the even or the odd numbers."""
    after: list = field(default_factory=list)
    loop: str | None = None
    call: str | None = None

    def document(self):
        total = f"(select coalesce(sum(n), 0) from {self.source})"
        number = f"(select ({total} * 31 + ${{{self.variable}}} + {self.salt}) % {PRIME} from pg_sleep({self.nap}))"
        found = {"code": self.code, "level": self.level, "after": self.after}
        found |= {"loop": self.loop} if self.loop else {}
        found |= {"condition": f"{total} % 2 = 0"} if self.only_if_even else {}
        if self.call:
            return found | {"call": {"dtp": self.call, "parameters": {"X": f"${{{self.variable}}}"}}}
        if self.kind == "set":
            fields = [{"field": "n", "variable": self.sets, "scope": self.scope}]
            return found | {"operations": [{"set_variables": {"query": f"select {number} as n", "fields": fields}}]}
        new_value = f"n * {number} % {PRIME}"
        if self.parity is not None:
            found["slice"] = f"n % 2 = {self.parity}"
            number, new_value = (f"({each}) * 2 + {self.parity}" for each in (number, new_value))
        dynamic = f"'insert into {self.part[0]} select ' || ({number}) || '{self.typology}'"
        operation = {
            "insert": {"insert": f"select {number} as n"},
            "update": {"update": {"set": {"n": new_value}}},
            "hidden": {"sql": f"do $$ begin execute {dynamic}; end $$"},
        }[self.kind]
        found |= {"typology": self.part[1]} if self.part[1] else {}
        return found | {"target": self.part[0], "empty": self.empty, "operations": [operation]}

    @property
    def typology(self):
        return f", ''{self.part[1]}''" if self.part[1] else ""


def draw_dtp(chance, callees, order):
    works = []
    for number in chance.sample(range(1, 30), chance.randint(4, 9)):
        works.append(
            Work(
                code=f"{chance.choice('aA')}{number}",
                level=chance.randint(1, 3),
                kind=chance.choice(["insert", "insert", "insert", "update", "set", "hidden"]),
                source=chance.choice("abcp"),
                variable=chance.choice(VARIABLES),
                salt=chance.randrange(1000),
                nap=chance.choice([0, 0, 0.005, 0.02]),
                part=chance.choice(PARTS),
                scope=chance.choice(["parent", "grandparent", "root"]),
                sets=chance.choice(VARIABLES),
                empty=chance.random() < 0.2,
                only_if_even=chance.random() < 0.15,
                parity=chance.choice([None, None, 0, 1]),
                call=chance.choice(callees) if callees and chance.random() < 0.2 else None,
            )
        )
    looped_level = chance.randint(1, 4)
    for index, work in enumerate(works):
        if work.level == looped_level and chance.random() < 0.6:
            work.loop = "again"
        else:
            earlier = [other.code for other in works[:index] if other.level <= work.level]
            work.after = chance.sample(earlier, 1) if earlier and chance.random() < 0.3 else []
    return {"works": works, "overlap": chance.random() < 0.5, "passes": chance.randint(0, 3), "order": order}


def draw(seed):
    chance, dtps = random.Random(seed), {}
    for code in ("leaf", "middle", "main"):
        order, callees = chance.choice(["code", "data_flow"]), list(dtps)
        while code not in dtps or has_cycle(dtps, code):
            dtps[code] = draw_dtp(chance, callees, order)
    return dtps


def file_of(dtps):
    return {
        "datasets": DATASETS,
        "dtps": [
            {
                "code": code,
                "order": dtp["order"],
                "overlap_levels": dtp["overlap"],
                "parameters": {name: {"default": 1} for name in VARIABLES},
                "loops": [{"code": "again", "count": dtp["passes"]}],
                "activities": [work.document() for work in dtp["works"]],
            }
            for code, dtp in dtps.items()
        ],
    }


class Cycle(Exception):
    pass


def with_called(dtps, works):
    return [
        each for work in works for each in [work, *with_called(dtps, dtps[work.call]["works"] if work.call else [])]
    ]


class Entry:
    """One activity, or the members of the loop."""

    def __init__(self, dtps, works):
        self.works, inside = works, with_called(dtps, works)
        self.codes, self.level = {work.code for work in works}, works[0].level
        self.number = min(int(work.code[1:]) for work in works)
        self.after = {code for work in works for code in work.after} - self.codes
        self.reads = {work.source for work in inside if not work.call or work.only_if_even}
        self.parts = {work.part for work in inside if not work.call and work.kind != "set"}
        self.writes = {code for code, _ in self.parts}
        self.is_opaque = any(work.kind == "hidden" and not work.call for work in inside)

    def must_follow(self, other):
        """Order a dataset's activities: pure writers, then those that write and read it, then pure readers."""
        feeding = [code for code in other.writes & self.reads if code not in self.writes or code not in other.reads]
        return other is not self and other.level == self.level and bool(feeding)


def arranged(entries, order):
    by_flow = order == "data_flow"
    waiting = sorted(entries, key=lambda entry: (entry.level, by_flow and entry.is_opaque, entry.number))
    mutual = [entry for entry in waiting if "p" in entry.reads & entry.writes]
    if by_flow and any(one.level == other.level and one.parts != other.parts for one, other in combinations(mutual, 2)):
        raise Cycle
    while waiting:
        free = (
            entry
            for entry in waiting
            if not any(entry.after & other.codes or (by_flow and entry.must_follow(other)) for other in waiting)
        )
        if (first := next(free, None)) is None:
            raise Cycle
        waiting.remove(first)
        yield first


def in_list_order(dtps, code):
    """Groups: one activity, or the members of the loop."""
    works, order = dtps[code]["works"], dtps[code]["order"]
    entries = [Entry(dtps, [work]) for work in works if not work.loop]
    if members := [Entry(dtps, [work]) for work in works if work.loop]:
        entries.append(Entry(dtps, [entry.works[0] for entry in arranged(members, order)]))
    return [entry.works for entry in arranged(entries, order)]


def has_cycle(dtps, code):
    try:
        return not in_list_order(dtps, code)
    except Cycle:
        return True


def rows_in_list_order(dtps):
    rows = {part: [] for part in PARTS}

    def total(dataset):
        return sum(sum(numbers) for (code, _), numbers in rows.items() if code == dataset)

    def do(work, scopes):
        if work.only_if_even and total(work.source) % 2:
            return
        if work.call:
            run(work.call, [scopes[0] | {"X": scopes[0][work.variable]}, *scopes])
            return

        def owns(n):
            return work.parity in (None, n % 2)

        def into_slice(n):
            return n if work.parity is None else n * 2 + work.parity

        if work.empty and work.kind != "set":
            rows[work.part] = [n for n in rows[work.part] if not owns(n)]
        number = (total(work.source) * 31 + scopes[0][work.variable] + work.salt) % PRIME
        if work.kind == "set":
            for scope in scopes[: {"parent": 1, "grandparent": 2, "root": None}[work.scope]]:
                scope[work.sets] = number
        elif work.kind == "update":
            rows[work.part] = [into_slice(n * number % PRIME) if owns(n) else n for n in rows[work.part]]
        else:
            rows[work.part].append(into_slice(number))

    def run(code, scopes):
        for group in in_list_order(dtps, code):
            for _ in range(dtps[code]["passes"] if group[0].loop else 1):
                for work in group:
                    do(work, scopes)

    run("main", [dict.fromkeys(VARIABLES, 1)])
    return {part: sorted(numbers) for part, numbers in rows.items()}
