"""Documents for the fuzzer, with one choice for each byte, so that most of their math reaches the reader."""

import re
from contextlib import suppress

import derive
from derive.render.reading import document_report
from derive.review.documents.review import review_document
from derive.review.documents.source import problem_source

SETTING = r"""Let $A \in \mathbb{R}^{n \times n}$, $X \in \mathbb{R}^{m \times n}$,
$x, w \in \mathbb{R}^n$, $y \in \mathbb{R}^m$.
$S \in \mathbb{S}^n_{++}$,
$F \in \mathbb{R}^{2 \times 3}$, $c_i \in \{1, \dots, n\}$, $u^{(i)} \in \mathbb{R}^n$, $t > 0$.
"""
_LEAVES = r"""
    x w y A X S F t a b L i n m 0 1 2 0.5 I \mathbf{1} e \pi x_i y_i x_j A_{ij} X_i X_{:,j} X_{i,c_i} u^{(i)} u a_i
    b_{ij} \delta_{ij} x_1 F_{12} w^* x_{k+1} x_k \lambda \sigma^2 e_i dx dA I_n \mathbf{x} B f
""".split()  # noqa: SIM905
_FORMS = r"""
    @+@ @-@ @~@ @~@ @\cdot~@ @\odot~@ @\otimes~@ @/@ @*@ -@ (@) (@)^T (@)^{-1} (@)^2 {@}^{@} (@)' (@)_i (@)_{ij}
    [@]_{ij} \frac{@}{@} \|@\| \|@\|_{@} |@| \langle~@,@\rangle \sqrt{@} e^{@} \log~@ \exp(@) \mathrm{tr}~@ \det(@)
    \mathrm{diag}(@) \mathrm{vec}(@) \mathrm{softmax}(@) \max(@,@) \sigma(@) \sigma'(@) f(@) f'(@) f''(@) g(@,@)
    L(@) \mathbb{1}[@>@] [@=@] \sum_i~@ \sum_{i=1}^m~@ \sum_{j\ne~i}@ \sum_{j=i+1}^{n}@ \prod_j~@ \nabla~@
    \nabla_{@}@ \nabla^2_{@}@ \nabla^+_{@}@ \frac{\partial~@}{\partial~@} \frac{\partial}{\partial~@}@
    \frac{\partial^2@}{\partial~@\partial~@} \partial~@/\partial~@ \mathrm{d}@ \mathrm{d}(@) \mathrm{D}_{@}@[@]
    \left.@\right|_{@=@} \begin{cases}@&@>@\\@&\text{else}\end{cases}
""".split()  # noqa: SIM905
_STATEMENTS = [
    *["$$@ = @$$", "$$@ = @ = @$$", "$$a = @$$", "$$L = @$$", "$$a_i = @$$", "$$b_{ij} = @$$", "$$f(x) = @$$"],
    *[
        "$$f(t) = @$$",
        "$$g(a, b) = @$$",
        "$$f(x)_i = @$$",
        r"$$\log p(x) = @$$",
        "$$@ := @$$",
        "if $@ > @$,",
        "$@ = @$.",
    ],
    *[r"$@ \in \mathbb{R}^{@}$", r"$@ \in \mathbb{R}^{@ \times @}$", "$@$ is symmetric.", "\n# A heading\n", "where"],
]


def document_of(data):
    choices = iter(data)

    def filled(form, depth):
        return re.sub("@", lambda _: expression(depth), form)

    def expression(depth):
        choice = next(choices, 0)
        if choice % 2 == 0 or depth > 4:
            return _LEAVES[choice // 2 % len(_LEAVES)] + " "
        return filled(_FORMS[choice // 2 % len(_FORMS)], depth + 1)

    return SETTING + "\n".join(filled(_STATEMENTS[choice % len(_STATEMENTS)], 0) for choice in choices)


def reviewed(text, file):
    """A document is refused, or else it is reported, and what was read of it is a problem that reads back."""
    source = None
    with suppress(derive.DeriveError):
        finding = review_document(text, file)
        document_report(finding)
        source = problem_source(finding)
    if source:
        derive.parse(source)
