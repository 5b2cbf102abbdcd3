import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.corpora import SHARED
from textcls.documents import Role
from textcls.errors import InputError
from textcls.text.html import page_blocks

LINKS = "".join(f'<li><a href="/{n}">另一条不相干的新闻的标题，第{n}条</a>' for n in range(12))
PAGE = f"""<!doctype html><html><head><title>央行宣布降准_财经_某网</title>
<style>p {{ color: red }}</style><script>var s = "<p>脚本，不是正文。</p>";</script></head>
<body><nav>首页 体育</nav><h1>某网</h1><ul>{LINKS}</ul>
<div class="with-sidebar"><h1>央行宣布降准</h1>
  <p>央<b>行</b>今日宣布&ldquo;降准&rdquo;，<a href="/x">释放</a>资金&nbsp;5000&#20159;元。
  <h2>影响</h2><p><strong>股市应声上涨</strong></p><!-- 注释，不是正文。 -->
  <figure><figcaption>央行大楼</figcaption></figure>
  <div style="display: none">请先登录。</div>
  分析人士认为，利率还会下行。<br>Rates may fall again.
  <div id="comments"><p>沙发，好文！</p></div></div>
<ul>{LINKS}</ul><p>版权所有，不得转载。</p><footer>关于我们。</footer></body></html>"""


def text_of(html):
    return [text for _, text in page_blocks(html)]


def test_a_page_gives_its_article_with_roles():
    assert page_blocks(PAGE) == (
        (Role.TITLE, "央行宣布降准"),
        (Role.BODY, "央行今日宣布“降准”，释放资金 5000亿元。"),
        (Role.HEADING, "影响"),
        (Role.EMPHASIS, "股市应声上涨"),
        (Role.MINOR, "央行大楼"),
        (Role.BODY, "分析人士认为，利率还会下行。"),
        (Role.BODY, "Rates may fall again."),
    )


@pytest.mark.parametrize(
    ("html", "texts"),
    [
        ("no markup, 1 < 2", ["no markup, 1 < 2"]),
        ("<p>one</p><p>two</p><div>th<i>ree</i> <i>four</i></div>", ["one", "two", "three four"]),
        ('<a href="/">only a link</a>', ["only a link"]),
        ('<div class="comment">only a comment.</div>', ["only a comment."]),
        ("<title>Self-driving cars - Daily</title>", ["Self-driving cars"]),
        ("<svg><title>icon</title></svg><p>a", ["a"]),
        ("<script>x()</script> ", []),
        ("<frameset></frameset>", []),
    ],
)
def test_fragments(html, texts):
    assert text_of(html) == texts


@pytest.mark.parametrize(
    ("name", "is_kept"),
    [
        *[(name, True) for name in ("shareholder-letter", "commentary", "market-share", "shared")],
        *[(name, False) for name in ("bdsharebuttonbox", "commentList", "post-comments", "share")],
    ],
)
def test_furniture_is_known_by_its_name_and_not_by_a_longer_word(name, is_kept):
    page = (
        f'<body><article><p>女排昨晚直落三局取胜，晋级决赛。</p><div class="{name}">另一段。</div>'
    )
    assert ("另一段。" in text_of(page)) == is_kept


@pytest.mark.parametrize(
    ("title", "top"),
    [
        ("某网 - 两市上涨", "<header><h1>某网</h1></header>"),
        ("两市上涨 - 某某财经资讯网", '<div class="logo"><h1>某某财经资讯网</h1></div>'),
        ("某网 - 两市上涨", "<h1>某网</h1>"),
    ],
)
def test_the_site_s_name_in_h1_is_not_the_title(title, top):
    page = f"<title>{title}</title><body>{top}<article><h2>两市上涨</h2><p>成交放大。</article>"
    assert page_blocks(page)[0] == (Role.TITLE, "两市上涨")


def test_a_headline_in_a_header_stays_the_title():
    body = "<body><header><h1>两市上涨</h1></header><main><h2>财经</h2><p>成交放大。</main>"
    for head in ("<title>两市上涨_财经_某网</title>", ""):
        assert page_blocks(head + body)[0] == (Role.TITLE, "两市上涨")


def test_a_page_laid_out_by_a_table_is_body_text():
    assert page_blocks("<table><tr><td>正文。") == ((Role.BODY, "正文。"),)


@pytest.mark.parametrize(
    ("html", "cause"),
    [
        ("<div>" * 50_000 + "a" + "</div>" * 50_000, "nested more than"),
        ("<div>" * 2001 + "a", "nested more than"),
        ("<ul><li>" * 25_000, "nested more than"),
        ("<span><div></span>" * 25_000, "nested more than"),
        ("<p>a" * 150_000, "more than 100,000 elements"),
        ("<p " + " ".join(f'a{n}=">"' for n in range(50_000)) + ">", "attribute names"),
        ("<script " + "/".join(f"a{n}" for n in range(50_000)), "attribute names"),
        ("".join(f"<body a{n}=1 b{n}>" for n in range(1500)), "attribute names"),
    ],
    ids=lambda value: value[:18],
)
def test_refuses_past_the_limits(html, cause):
    with pytest.raises(InputError, match=cause):
        page_blocks(html)


def test_reads_sloppy_and_deep_pages_within_the_limits():
    assert text_of("<div>" * 1990 + "a") == ["a"]
    hidden = "<div>" * 6000
    assert text_of(f"<SCRIPT>{hidden}</script><!-- - {hidden} -->a") == ["a"]
    sloppy = "".join(f'<p><font size="{n}">a<br><img src=x></p>' for n in range(3000))
    assert text_of(sloppy) == ["a"] * 3000
    words = " ".join(f"w{n}" for n in range(3000))
    assert text_of(f"<script>a<b {words}</script><!-- <p {words} --><p title='{words}'>a") == ["a"]


PARTS = "<p> </p> <div> </div> <a\thref=x> </a> <b> <br> <h1> <td> <table> <title> <body> <nav>"
PARTS += " <template> <svg> <!-- <script> &amp &#0; &#xD800; \0 \ud83d 字，。 <div\thidden> <"


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PARTS.split(" ")), max_size=25).map("".join))
def test_any_markup_gives_blocks_of_valid_text(html):
    assert all(text.encode() and text == text.strip() for text in text_of(html))


@pytest.mark.parametrize(
    ("name", "title", "inside"),
    [
        ("163", "多地项目连环爆雷", "哪些“暗伤”需要排查"),
        ("csdn", "第三届知道安全论坛", "组件指纹识别引擎"),
        ("gamersky", "逆水寒再按照", "全部都买"),
        ("guancha", "我国集成电路进口", "导航、模拟、功率"),
        ("hexun", "交通运输部", "京津冀交通一体化"),
        ("huanqiu", "补壹刀", "跨国议会"),
        ("people", "女儿出嫁", "圣人之道"),
        ("sina", "中国人习以为常", "老年人运动场"),
        ("xinhuanet", "法国全国大罢工", "42种退休制度"),
    ],
)
def test_real_news_pages(name, title, inside):
    path = SHARED / "html_pages" / f"{name}.html"
    if not path.exists():
        pytest.skip("the public corpora are not on this machine")
    blocks = page_blocks(path.read_text("utf-8"))
    text = "\n".join(text for _, text in blocks)
    assert blocks[0][0] is Role.TITLE and blocks[0][1].startswith(title)
    assert inside in text
    for furniture in ("function", "{", "&nbsp;", "首页", "版权所有", "Copyright"):
        assert furniture not in text
