"""Random DTPs, and a model that runs them one activity at a time in list order. It shares no code with the engine."""

import random
from dataclasses import dataclass, field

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
        dynamic = f"'insert into {self.part[0]} select ' || {number} || '{self.typology}'"
        operation = {
            "insert": {"insert": f"select {number} as n"},
            "update": {"update": {"set": {"n": f"n * {number} % {PRIME}"}}},
            "hidden": {"sql": f"do $$ begin execute {dynamic}; end $$"},
        }[self.kind]
        found |= {"typology": self.part[1]} if self.part[1] else {}
        return found | {"target": self.part[0], "empty": self.empty, "operations": [operation]}

    @property
    def typology(self):
        return f", ''{self.part[1]}''" if self.part[1] else ""


def draw_dtp(chance, callees):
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
    return {"works": works, "overlap": chance.random() < 0.5, "passes": chance.randint(0, 3)}


def draw(seed):
    chance, dtps = random.Random(seed), {}
    for code in ("leaf", "middle", "main"):
        dtps[code] = draw_dtp(chance, list(dtps))
    return dtps


def file_of(dtps):
    return {
        "datasets": DATASETS,
        "dtps": [
            {
                "code": code,
                "overlap_levels": dtp["overlap"],
                "parameters": {name: {"default": 1} for name in VARIABLES},
                "loops": [{"code": "again", "count": dtp["passes"]}],
                "activities": [work.document() for work in dtp["works"]],
            }
            for code, dtp in dtps.items()
        ],
    }


def in_list_order(works):
    """Groups: one activity, or the members of the loop."""
    waiting = sorted(works, key=lambda work: (work.level, int(work.code[1:])))
    placed = set()
    while waiting:
        first = next(work for work in waiting if placed >= set(work.after))
        group = [work for work in waiting if work.loop] if first.loop else [first]
        waiting = [work for work in waiting if work not in group]
        placed |= {work.code for work in group}
        yield group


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
        if work.empty and work.kind != "set":
            rows[work.part] = []
        number = (total(work.source) * 31 + scopes[0][work.variable] + work.salt) % PRIME
        if work.kind == "set":
            for scope in scopes[: {"parent": 1, "grandparent": 2, "root": None}[work.scope]]:
                scope[work.sets] = number
        elif work.kind == "update":
            rows[work.part] = [n * number % PRIME for n in rows[work.part]]
        else:
            rows[work.part].append(number)

    def run(code, scopes):
        for group in in_list_order(dtps[code]["works"]):
            for _ in range(dtps[code]["passes"] if group[0].loop else 1):
                for work in group:
                    do(work, scopes)

    run("main", [dict.fromkeys(VARIABLES, 1)])
    return {part: sorted(numbers) for part, numbers in rows.items()}
