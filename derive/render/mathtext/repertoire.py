"""The LaTeX math commands that may be typeset, and how a terminal shows them.

Each one works in pdflatex with amsmath and amssymb, in KaTeX and in MathML. None can read, write or define.
"""

from __future__ import annotations


def _table(entries: str) -> dict[str, str]:
    words = entries.split()
    return {f"\\{name}": shown for name, shown in zip(words[::2], words[1::2], strict=True)}


def _commands(names: str) -> frozenset[str]:
    return frozenset(f"\\{name}" for name in names.split())


GREEK = _table("""
    alpha α beta β gamma γ delta δ epsilon ϵ varepsilon ε zeta ζ eta η theta θ vartheta ϑ iota ι kappa κ lambda λ mu μ
    nu ν xi ξ pi π varpi ϖ rho ρ varrho ϱ sigma σ varsigma ς tau τ upsilon υ phi ϕ varphi φ chi χ psi ψ omega ω
    Gamma Γ Delta Δ Theta Θ Lambda Λ Xi Ξ Pi Π Sigma Σ Upsilon Υ Phi Φ Psi Ψ Omega Ω ell ℓ
""")
ORDINARY = _table("""
    partial ∂ nabla ∇ infty ∞ top ⊤ intercal ⊺ bot ⊥ prime ′ dagger † star ⋆ ast ∗ emptyset ∅ forall ∀ exists ∃ neg ¬
    ldots … dots … cdots ⋯ vdots ⋮ ddots ⋱ hbar ℏ checkmark ✓ | ‖ Vert ‖ vert | % % _ _ # #
""")
BINARY = {"+": "+", "-": "−"} | _table("""
    cdot · times × div ÷ pm ± mp ∓ odot ⊙ oslash ⊘ otimes ⊗ oplus ⊕
    circ ∘ bullet • cup ∪ cap ∩ setminus ∖ wedge ∧ vee ∨
""")
RELATIONS = {"=": "=", "<": "<", ">": ">", ":": ":"} | _table("""
    leq ≤ le ≤ geq ≥ ge ≥ neq ≠ ne ≠ ll ≪ gg ≫ approx ≈ sim ∼ simeq ≃ cong ≅ equiv ≡ propto ∝ triangleq ≜ in ∈
    notin ∉
    subset ⊂ subseteq ⊆ supset ⊃ supseteq ⊇ succ ≻ succeq ⪰ prec ≺ preceq ⪯ perp ⟂ mid ∣ parallel ∥ to → rightarrow →
    longrightarrow → leftarrow ← gets ← mapsto ↦ Rightarrow ⇒ implies ⇒ Leftarrow ⇐ Leftrightarrow ⇔ iff ⇔
    leftrightarrow ↔ uparrow ↑ downarrow ↓
""")
LARGE = _table("sum ∑ prod ∏ int ∫")
OPENING = {"(": "(", "[": "["} | _table("{ { langle ⟨ lVert ‖ lvert | lfloor ⌊ lceil ⌈")
CLOSING = {")": ")", "]": "]"} | _table("} } rangle ⟩ rVert ‖ rvert | rfloor ⌋ rceil ⌉")
SHOWN = GREEK | ORDINARY | BINARY | RELATIONS | LARGE | OPENING | CLOSING
COMMAND_FOR = {shown: command for command, shown in reversed(SHOWN.items()) if not shown.isascii()}

SPACES = {r"\!": -0.17, r"\,": 0.17, r"\:": 0.23, r"\;": 0.28, "\\ ": 0.34, r"\quad": 1.0, r"\qquad": 2.0}  # in em
OPERATORS = _commands("""
    exp log ln sin cos tan cot sec csc arcsin arccos arctan sinh cosh tanh coth
    det dim ker deg max min sup inf arg lim Pr
""")
SIZES = _commands("left right big Big bigg Bigg bigl bigr Bigl Bigr biggl biggr Biggl Biggr")
DELIMITERS = frozenset({*OPENING, *CLOSING, "|", "/", r"\|", r"\vert", r"\Vert"})

# Commands with arguments. An accent comes with its combining character.
ACCENTS = _table("""
    hat \u0302 widehat \u0302 tilde \u0303 bar \u0304 overline \u0304 dot \u0307 ddot \u0308
    check \u030c breve \u0306 vec \u20d7
""")
WORDS = _commands("mathrm mathsf mathtt mathit")
FONTS = WORDS | _commands("mathbf mathcal mathbb mathfrak boldsymbol")
FRACTIONS = _commands("frac tfrac dfrac")
ARITY = dict.fromkeys([*ACCENTS, *FONTS, r"\sqrt", r"\underbrace", r"\underline", r"\boxed"], 1) | dict.fromkeys(
    [*FRACTIONS, r"\binom", r"\underset", r"\overset"], 2
)
ENVIRONMENTS = {"bmatrix": 10, "pmatrix": 10, "cases": 2}  # with the most columns that each may have
SYNONYMS = {r"\operatorname": r"\mathrm", r"\bm": r"\boldsymbol", r"\widetilde": r"\tilde", "~": "\\ "}

# Where a terminal has only ASCII. Any other command goes by its name.
ASCII = {"-": "-"} | _table("""
    partial d nabla grad top T intercal T prime ' star * ast * ldots ... dots ... cdots ...
    | || Vert || lVert || rVert ||
    cdot * times x odot .* oslash ./ otimes (x) leq <= le <= geq >= ge >= neq != ne !=
    approx ~ sim ~ mid | to ->
    rightarrow -> longrightarrow -> leftarrow <- gets <- Rightarrow => implies => iff <=> langle < rangle > infty inf
    checkmark ok
""")
