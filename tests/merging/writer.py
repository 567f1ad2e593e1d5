"""Invent facts, blocks and whole notes. The forms are few, so that unrelated facts look alike."""

import itertools
from string import Formatter

from merging.document import DATA, LANGUAGES, ONE_A_LINE, UNWRAPPED, Node, Style

_SUBJECTS = """
    api web cache queue worker billing search mailer gateway proxy scheduler importer exporter
    ledger auth uploads reports metrics backup replica staging sandbox docs admin checkout cart
    catalog invoices payments refunds shipping webhooks cron indexer renderer parser linter
    bundler compiler registry mirror archive audit alerts tracing logging sessions tokens profiles
    avatars comments ratings coupons pricing taxes inventory orders returns warehouse routing
    geocoder maps chat inbox calendar contacts notes drafts themes plugins widgets forms surveys
    polls feeds banners videos podcasts captions thumbnails crawler sitemap firewall bastion
    console portal kiosk mobile desktop tablet printer scanner payroll hiring training support
    tickets forum wiki status uptime quotas licences exports imports fixtures snapshots canary
    nightly preview storage database broker stream batch sync locks leases migrations seeds
"""
SUBJECTS = _SUBJECTS.split()
_PEOPLE = ["Ana", "Bo", "Chen", "Dara", "Emil", "Farid", "Gwen"]
SLOTS = {
    "n": range(2, 99),  # A wrapped line that starts with "1." would start a list.
    "port": range(8000, 8012),
    "day": range(2, 29),
    "month": ["Jan.", "Feb.", "Aug.", "Sept.", "Oct.", "Dec."],
    "city": ["St. Louis", "St. Paul", "Ft. Worth", "Mt. Vernon"],
    "title": ["Dr.", "Mr.", "Ms.", "Prof."],
    "who": _PEOPLE,
    "tool": ["npm", "pnpm", "yarn", "make", "uv", "cargo"],
    "version": ["2.4", "2.5", "3.0", "3.11", "3.12"],
    "weekday": ["Mondays", "Tuesdays", "Fridays", "Sundays"],
    "topic": ["", " notes", " setup", " rules", " checklist"],
    "rule": ["Never", "Always", "Do not", "Only on request"],
    "Port": range(8000, 8012),
    "Owner": _PEOPLE,
}
_SENTENCES = [
    "The {s} service listens on port {port}.",
    "{S} uses {tool}.",
    "Never deploy {s} on {weekday}.",
    "Ask {who} before you restart {s}, because it takes {n} minutes to warm up again.",
    "The {s} review is due {month} {day}.",
    "{S} runs in {city} on {n} hosts.",
    "{title} {who} owns {s}.",
    "For {s} version {version}, see Fig. {n} in the handbook.",
    "Build {s} with one tool, e.g. {tool}, and keep {n} old builds.",
    "Run `{tool} test {s}` first!",
    "Does **{s}** still need version {version}?",
    "`{s}.toml` allows {n} retries.",
]
_LINES = [
    "{S} port is {port}",
    "{S} owner: {who}",
    "{S} due {month} {day}",
    "{S} uses {tool}",
    "{s}: {n} workers",
    "Office for {s} is in {city}",
]
_DATA = ["{s}={n}", "{s}={port}", "{s}={tool}"]
FORMS = {
    "sentence": _SENTENCES,
    "quoted": _SENTENCES,
    "line": _LINES,
    "item": [*_LINES[:4], *_SENTENCES[:5], "Upgrade {s} to {version}", "lint {s}", "Fix {s}"],
    "row": ["{s} {Port} {Owner}"],
    "sh": ["{tool} run {s}", "export {S}_PORT={port}", "./{s}.sh --retries {n}", "# {s}: {who}"],
    "python": ["{s}_port = {port}", 'start("{s}", retries={n})', '{s} = load("{tool}")'],
    "section": ["{S}{topic}"],
    "lead": ["{rule}, in {s}:", "For {s}{topic}:"],
    **dict.fromkeys(DATA, _DATA),
}
BARE_LEADS = ["never", "always", "avoid", "prefer", "later", "done"]
WIDTHS = [ONE_A_LINE, UNWRAPPED, UNWRAPPED, 24, 40, 60, 72, 80]


class Writer:
    def __init__(self, random, plain):
        self.random, self.plain = random, plain
        self.ids = itertools.count(1)
        self.subjects = self.shuffled(SUBJECTS)
        self.leads = self.shuffled(BARE_LEADS)
        self.languages = self.shuffled(LANGUAGES)
        self.forms = {
            kind: random.sample(forms, min(len(forms), random.choice([2, 3, 12])))
            for kind, forms in FORMS.items()
        }
        self.width = random.choice(WIDTHS)
        self.item_width = random.choice([UNWRAPPED, UNWRAPPED, 40])
        self.bullet = random.choice("---*+")

    def shuffled(self, words):
        return self.random.sample(words, len(words))

    def subject(self):
        return self.subjects.pop() if self.subjects else f"shard{next(self.ids)}"

    def style(self):
        chance, choice = self.random.random, self.random.choice
        tight = chance() < 0.3
        return Style(
            level=choice([1, 2, 2]),
            tight=tight,
            underlined=not tight and chance() < 0.1,
            loose=chance() < 0.1,
            gap_after_lead=chance() < 0.5,
            counted=chance() < 0.8,
            indent=choice([2, 2, 4]),
            aligned=chance() < 0.3,
            fence=choice(["```", "```", "~~~"]),
            ending=choice(["", "\n"]),
        )

    def fact(self, kind, tasks=False):
        form = self.random.choice(self.forms[kind])
        slots = [name for _, name, _, _ in Formatter().parse(form) if name in SLOTS]
        values = {slot: self.random.choice(SLOTS[slot]) for slot in slots}
        node = Node(next(self.ids), kind, self.subject(), form, values)
        if kind == "item":
            node.holds, node.marker, node.width = "item", self.bullet, self.item_width
            node.tick = self.random.random() < 0.2 if tasks else None
        return node

    def fill(self, node, holds, least, most, tasks=False):
        node.holds = holds
        node.kids = [self.fact(holds, tasks) for _ in range(self.random.randint(least, most))]
        return node

    def paragraph(self, holds=None):
        holds = holds or self.random.choice(["sentence"] * 3 + ["line"])
        width = ONE_A_LINE if holds == "line" else self.width
        return self.fill(Node(next(self.ids), "paragraph", width=width), holds, 1, 5)

    def listing(self, node):
        node.marker = self.random.choice([self.bullet] * 6 + ["1.", "1.", "1)"])
        tasks, nested = self.random.random() < 0.35, self.random.random() < 0.35
        for item in self.fill(node, "item", 1, 5, tasks).kids:
            if nested and self.random.random() < 0.5:
                self.fill(item, "item", 1, 3, tasks)
        return node

    def lead(self):
        if self.leads and self.random.random() < 0.6:
            return Node(next(self.ids), "lead", self.leads.pop(), "{S}:")
        return self.fact("lead")

    def fence(self):
        language = self.languages.pop()
        node = self.fill(Node(next(self.ids), "fence", language), language, 1, 4)
        if language != "sh":
            node.kids += [self.scope(language) for _ in range(self.random.choice([0, 0, 1, 2]))]
        return node

    def scope(self, language):
        """A function, or a key that holds keys."""
        form = "def check_{s}():" if language == "python" else "{s}"
        return self.fill(Node(next(self.ids), language, self.subject(), form), language, 1, 3)

    def block(self):
        kinds = ["paragraph"] * 2 + ["list"] * 4 + ["lead", "lead", "table", "quote"]
        kinds += ["fence"] * 3 * bool(self.languages)
        match "paragraph" if self.plain else self.random.choice(kinds):
            case "paragraph":
                return self.paragraph()
            case "quote":
                return self.paragraph("quoted")
            case "list":
                return self.listing(Node(next(self.ids), "list"))
            case "lead":
                return self.listing(self.lead())
            case "fence":
                return self.fence()
        table = Node(next(self.ids), "table", self.subject(), "{S} part", columns=("Port", "Owner"))
        return self.fill(table, "row", 1, 4)

    def section(self, nested=False):
        node = self.fact("section")
        node.holds = "block"
        node.kids = [self.block() for _ in range(self.random.choice([1, 1, 1, 2]))]
        if nested:
            node.kids += [self.section() for _ in range(self.random.randint(1, 2))]
        return node

    def note(self):
        root, random = Node(0, "root", holds="block"), self.random
        if self.plain or random.random() < 0.35:
            root.kids = [self.block() for _ in range(random.randint(1, 3))]
        else:
            root.kids = [self.block()] if random.random() < 0.2 else []
            root.kids += [self.section(random.random() < 0.25) for _ in range(random.randint(1, 3))]
        return root
