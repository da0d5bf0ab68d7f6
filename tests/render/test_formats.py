import re
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

import derive
from derive.render.formats import index_page
from derive.render.markdown_pages import BUDGET, cost, markdown_pages
from derive.render.markup.tex_source import listing
from derive.render.pdf import compiled, pdf

SAMPLE = ["least_squares", "linear_regression", "wide", "sheet", "hostile", "course"]


def complaints(source):
    return re.findall("Overfull.*|Missing character.*", compiled(source)[1])


@pytest.mark.parametrize("name", SAMPLE)
def test_latex_compiles_with_nothing_past_the_margin(problem, need, name):
    need("pdflatex")
    source = problem(name).latex()
    assert "xelatex" not in source
    assert complaints(source) == []


def test_an_overfull_line_would_be_noticed(problem, need):
    need("pdflatex")
    assert complaints(problem("sheet").latex().replace("&=", "&=" + " x" * 200, 1))


def test_korean_compiles_with_xelatex(problem, need):
    need("xelatex")
    source = problem("least_squares").latex(lang="ko")
    assert "연쇄 법칙" in source
    assert complaints(source) == []


def test_a_fragment_fits_an_ordinary_article_with_the_packages_that_it_names(problem, need):
    need("pdflatex")
    fragment = problem("wide").latex(fragment=True)
    packages = re.search(r"\\usepackage\{.*\}", fragment)[0]
    assert complaints(f"\\documentclass{{article}}{packages}\\begin{{document}}\n{fragment}\\end{{document}}") == []


def test_without_tex_the_message_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(derive.DeriveError, match=r"pdflatex.*apt install texlive"):
        pdf("")


def test_a_tex_error_is_passed_on(need):
    need("pdflatex")
    with pytest.raises(derive.DeriveError, match="Undefined control sequence"):
        pdf(r"\nonsense")


def formulas(markdown):
    tokens = MarkdownIt().parse(markdown)
    inline = [child.content for token in tokens for child in token.children or () if child.type == "code_inline"]
    return [token.content for token in tokens if token.info == "math"] + [f for f in inline if f"$`{f}`$" in markdown]


def test_every_markdown_formula_renders_in_katex(problem, katex_errors):
    pages = [problem(name).markdown(lang=lang) for name in SAMPLE for lang in ("en", "ko")]
    found = [formula for page in pages for formula in formulas(page)]
    assert len(found) > 500
    assert not [formula for formula in found if re.search(r"\\operatorname|\\newcommand|\\tag|\$", formula)]
    assert katex_errors(found) == []
    assert len(katex_errors([r"x^2^3"])) == 1


def test_markdown_draws_a_fork_in_mermaid(problem):
    assert re.search(r'```mermaid\ngraph LR\n  v0\("x"\)\n[^`]*v0 --> v1', problem("wide").markdown())


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.names, self.text = [], ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.names.append(tag)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("format", ["md", "html"])
def test_text_stays_text_on_the_web(problem, format):
    page = problem("hostile").render(format)
    tags = Tags(MarkdownIt().render(page) if format == "md" else page)
    assert not {"a", "b", "i"} & set(tags.names)
    assert tags.names.count("script") == (format == "html")
    for words in ("<b>x</b> & {{ 7*7 }}", "<script>alert(1)</script> [link](page.html)", "$5 and $10", "<i>wrong</i>"):
        assert words in tags.text


def test_text_stays_text_in_latex(problem):
    source = problem("hostile").latex()
    assert not re.search(r"\\input|\\write|\\end\{verbatim|\^\^", source)
    assert r"\alpha_i + \frac{1}{2}" in source
    assert r"\mathcal{L}" in source


def test_code_stays_text_in_latex():
    assert list(listing("  a = '\\end{x}'  # 5%")) == [
        r"\ \ a\ =\ \textquotesingle{}\textbackslash{}end\{x\}\textquotesingle{}\ \ \#\ 5\%"
    ]


def test_a_page_works_offline_on_a_phone_and_copies_latex(problem, need, tmp_path):
    from playwright.sync_api import sync_playwright

    (file := tmp_path / "page.html").write_text(problem("wide").html(), "utf-8")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=need("chromium"))
        phone = {"viewport": {"width": 360, "height": 700}, "color_scheme": "dark", "offline": True}
        page = browser.new_context(**phone, permissions=["clipboard-read", "clipboard-write"]).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(file.as_uri())
        assert requests == [file.as_uri()]
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(22, 24, 28)"
        assert page.locator("math").count() > 100
        page.locator(".boxed .copy").first.click()
        page.get_by_text("Copied", exact=True).wait_for()
        assert r"\nabla_{\mathbf{x}} L" in page.evaluate("navigator.clipboard.readText()")


def test_the_index_links_each_document(problem):
    page = index_page([("2nd try", problem("sheet").document()), ("ls", problem("least_squares").document())])
    assert re.findall(r'href="([^"]*html)"', page) == ["2nd%20try/2nd%20try.html", "ls/ls.html"]
    assert "A few identities" in page


def test_any_template_can_be_overridden(problem, tmp_path):
    (tmp_path / "tex").mkdir()
    (tmp_path / "tex" / "body.tex.j2").write_text("{{ document.blocks | length }} blocks")
    source = problem("sheet").latex(templates=tmp_path)
    assert re.search(r"\\begin\{document\}.*\d+ blocks\s*\\end\{document\}", source, re.DOTALL)


@pytest.mark.parametrize(("template", "message"), [("\n{% if %}", "body.md.j2:2"), ("{{ nothing }}", "nothing")])
def test_a_broken_template_is_explained(problem, tmp_path, template, message):
    (tmp_path / "md").mkdir()
    (tmp_path / "md" / "body.md.j2").write_text(template)
    with pytest.raises(derive.DeriveError, match=message):
        problem("sheet").markdown(templates=tmp_path)


def test_layer_norm_in_matrix_form_fits_three_pages(problem, need):
    need("pdflatex")
    log = compiled(problem("centring").latex(steps="matrix", without="kernel,descent"))[1]
    assert int(re.search(r"Output written on .*\((\d+) pages", log)[1]) <= 3


def test_a_character_that_the_fonts_lack_is_named(need):
    need("xelatex")
    with pytest.raises(derive.DeriveError, match=r"क \(U\+0915\)"):
        pdf(derive.parse('"""A title with क"""\nx: scalar').latex())


def test_a_korean_fragment_names_kotex(problem):
    assert "kotex" in problem("sheet").latex(lang="ko", fragment=True).splitlines()[0]
    assert "kotex" not in problem("sheet").latex(fragment=True)


def test_headings_are_quiet_under_hyperref(problem, need):
    need("pdflatex")
    source = problem("least_squares").latex().replace(r"\begin{document}", r"\usepackage{hyperref}\begin{document}")
    assert "Token not allowed" not in compiled(source)[1]
    assert "Token not allowed" in compiled(source.replace(r"\section{", r"\section{$x^2$", 1))[1]


def test_a_long_markdown_document_goes_on_in_more_pages():
    parts = (f'a{k} = {k} * x / (1 + x @ x)\n"""Text {k}"""' for k in range(500))
    document = derive.parse("\n".join(["x: vector(n)", *parts])).document()
    pages = markdown_pages(document, "my notes")
    assert list(pages)[:2] == ["my notes.md", "my notes.2.md"]
    assert all(cost(page) < BUDGET and "[2](my%20notes.2.md)" in page for page in pages.values())
    assert re.findall(r"^Text (\d+)", "".join(pages.values()), re.MULTILINE) == list(map(str, range(500)))


def test_a_long_left_side_never_wraps_around_its_equals_sign(need, tmp_path):
    from playwright.sync_api import sync_playwright

    long = " + ".join(f"{k} * A @ B @ A" for k in range(2, 12))
    (file := tmp_path / "page.html").write_text(
        derive.parse(f"A, B: matrix(n, n)\nassert {long} == 65 * A @ B @ A").html(), "utf-8"
    )
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=need("chromium")).new_page()
        page.goto(file.as_uri())
        pieces = page.locator("figure").first.locator(".whole math, .left math").all()
        sign = page.locator("figure").first.locator(".right math").first.bounding_box()
        assert len(pieces) > 1
        assert all(piece.bounding_box()["y"] < sign["y"] for piece in pieces)
