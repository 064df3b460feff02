"""What reviewers say of a product."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Annotated

from pydantic import Field

from trunkline import Context, ToolError, tool
from trunkline.demo import rules
from trunkline.demo.lookups import Product, ProductsToCompare, find_product, synonyms
from trunkline.demo.shop import Output, Row, account, shop_of
from trunkline.demo.wording import count, day, listing, stars

_PAGE = 5
_TOPICS = {
    "quality": re.compile(r"quality|well made|flimsy", re.IGNORECASE),
    "value": re.compile(r"value|price|expensive", re.IGNORECASE),
    "shipping": re.compile(r"shipping|delivery|packaging", re.IGNORECASE),
    "design": re.compile(r"design|looks|style", re.IGNORECASE),
    "durability": re.compile(r"durab|\bwear\b|broke|holding up", re.IGNORECASE),
}
_ORDER_BY = {
    "newest": "posted_on DESC",
    "most helpful": "helpful_votes DESC",
    "best": "stars DESC",
    "worst": "stars",
}
_ORDERINGS = {
    "newest": ["latest", "recent"],
    "most helpful": ["helpful", "useful"],
    "best": ["positive", "highest", "5 star", "five star"],
    "worst": ["negative", "bad", "lowest", "critical", "1 star"],
}
ReviewOrdering = Annotated[str, synonyms(_ORDERINGS), Field(description=f"One of: {', '.join(_ORDERINGS)}.")]


def _reviews(context: Context, product: int, sort_by: str = "newest") -> tuple[str, list[Row]]:
    name = find_product(context, product)["name"]
    query = f"SELECT * FROM reviews WHERE product_id = ? ORDER BY {_ORDER_BY[sort_by]}, id"
    if reviews := shop_of(context).run(query, product):
        return name, reviews
    raise ToolError(f"{name} has no reviews yet.")


def _row(review: Row) -> Output:
    return {
        "review": str(review["id"]),
        "stars": review["stars"],
        "date": day(review["posted_on"]),
        "text": f"{review['title']}: {review['text']}",
    }


def _mean(reviews: Sequence[Row]) -> float:
    return fmean(review["stars"] for review in reviews)


def _topics(reviews: Sequence[Row]) -> str:
    """The two topics that these reviews mention most."""
    mentions = Counter(
        name for row in reviews for name, words in _TOPICS.items() if words.search(row["text"])
    )
    return (
        ", ".join(f"{name} ({times})" for name, times in mentions.most_common(2)) or "nothing in particular"
    )


def _pros_and_cons(reviews: Sequence[Row]) -> Output:
    return {
        "praised_for": _topics([review for review in reviews if review["stars"] >= 4]),
        "criticised_for": _topics([review for review in reviews if review["stars"] <= 2]),
    }


@tool(
    examples=[
        "Show me the reviews of this item",
        "Let me read its latest reviews",
        "The most helpful reviews of this product",
        "Show the negative reviews",
        "Reviews for this model, page 2",
        "List the customer comments on it",
        "Item reviews",
        "Pull up the feedback that buyers left on this item",
        "Read me its one-star reviews",
        "What did the most recent reviewers write?",
        "Its highest rated reviews first",
        "I want to see the worst reviews of this item",
    ]
)
def get_product_reviews(
    context: Context,
    product: Product,
    sort_by: ReviewOrdering = "newest",
    page: Annotated[int, Field(ge=1)] = 1,
) -> Output:
    """A page of a product's reviews."""
    name, reviews = _reviews(context, product, sort_by)
    pages = -(-len(reviews) // _PAGE)
    if page > pages:
        raise ToolError(f"The reviews of {name} fill only {count(pages, 'page')}.")
    return {
        "summary": f"{name} has {count(len(reviews), 'review')}. Page {page} of {pages}, {sort_by} first.",
        "reviews": [
            _row(row) | {"helpful": row["helpful_votes"]} for row in reviews[(page - 1) * _PAGE :][:_PAGE]
        ],
    }


@tool(
    examples=[
        "Do any reviews of this item mention battery?",
        "Search its reviews for packaging",
        "Find reviews that talk about wear",
        "Has anyone mentioned noise in the reviews?",
        "Reviews containing the word overpriced",
        "Do reviewers complain about the fit?",
        "Did anybody say that it breaks?",
        "Does anyone say that this item leaks?",
        "What do reviewers say about the zip on this item?",
        "Any complaints about overheating with this item?",
        "Look through its reviews for comfort",
        "Does sizing come up in the comments?",
        "Have owners reported trouble with the strap?",
    ]
)
def search_reviews(
    context: Context, product: Product, keyword: Annotated[str, Field(min_length=2, max_length=200)]
) -> Output:
    """The reviews of one product that mention a keyword, or complain of it."""
    name, reviews = _reviews(context, product, "most helpful")
    words = re.findall(r"\w+", keyword.lower())
    found = [row for row in reviews if all(word in f"{row['title']} {row['text']}".lower() for word in words)]
    return {
        "summary": f"Reviews of {name} that mention “{' '.join(words)}”: {len(found)} of {len(reviews)}.",
        "most_helpful": [_row(review) for review in found[:_PAGE]],
    }


@tool(
    examples=[
        "What do people think of this item?",
        "Is this item any good?",
        "How do customers rate it?",
        "Summarise its reviews",
        "What are its pros and cons?",
        "Are owners happy with it, and is it well rated?",
        "What are buyers saying about this model?",
        "What's the overall opinion of it?",
        "Is it worth buying?",
        "Do people recommend it?",
        "Give me the gist of the reviews, summed up",
        "What do shoppers reckon?",
        "Do buyers like this item?",
        "What is the verdict on this item?",
        "What do owners love and hate about it?",
        "How has it gone down with the people who bought it?",
        "Is the feedback on this item mostly positive or negative?",
        "What is the consensus, in short?",
        "Overall sentiment for this item",
        "Pros and cons of this item",
        "What do its users make of it?",
    ]
)
def analyze_sentiment(context: Context, product: Product) -> Output:
    """The overall verdict of a product's reviews, the spread of stars, and pros and cons."""
    name, reviews = _reviews(context, product)
    mean = _mean(reviews)
    spread = Counter(review["stars"] for review in reviews)
    basis = f"{stars(mean)} from {count(len(reviews), 'review')}"
    return {
        "summary": f"Opinion of {name} is {rules.verdict(mean)}: {basis}.",
        **_pros_and_cons(reviews),
        "spread": [{"stars": number, "reviews": spread[number]} for number in range(5, 0, -1)],
    }


@tool(
    examples=[
        "Break down this item's reviews by topic",
        "What do the reviews say of its quality?",
        "Is it durable, going by the reviews?",
        "Is it thought good value for money?",
        "Review scores for design, durability and shipping",
        "Which aspects of this item get praised, and which criticised?",
        "How does this item score on build quality and on value?",
        "Split the feedback into themes",
        "Do owners find that it holds up and lasts?",
        "Sentiment per category for this item",
    ]
)
def get_sentiment_by_topic(context: Context, product: Product) -> Output:
    """How reviews that mention quality, value, shipping, design or durability rate a product."""
    name, reviews = _reviews(context, product)
    table = []
    for topic, words in _TOPICS.items():
        if found := [review for review in reviews if words.search(review["text"])]:
            mean = _mean(found)
            table.append(
                {"topic": topic, "reviews": len(found), "rating": stars(mean), "verdict": rules.verdict(mean)}
            )
    return {"summary": f"How reviewers rate {name}, by the topic that they mention.", "topics": table}


@tool(
    examples=[
        "Are this item's reviews getting better or worse?",
        "How has its rating changed over time?",
        "Show the rating trend for the last 3 months",
        "Month by month ratings of this product",
        "Have its reviews gone downhill lately?",
        "Do people like it less than they used to?",
        "Is opinion of this item improving or slipping?",
        "Are recent buyers happier than earlier ones?",
        "How has sentiment moved since last year?",
    ]
)
def get_sentiment_trend(
    context: Context, product: Product, months: Annotated[int, Field(ge=1, le=24)] = 6
) -> Output:
    """A product's mean rating in each recent month, and whether it is improving."""
    name = find_product(context, product)["name"]
    rows = shop_of(context).run(
        "SELECT min(posted_on) AS posted_on, count(*) AS reviews, avg(stars) AS mean FROM reviews"
        " WHERE product_id = ? AND posted_on >= date('now', 'start of month', ?)"
        " GROUP BY strftime('%Y-%m', posted_on) ORDER BY posted_on",
        product,
        f"-{months - 1} months",
    )
    means = [row["mean"] for row in rows]
    half = len(rows) // 2
    trend = rules.trend(fmean(means[:half]), fmean(means[-half:])) if half else "too sparse to show a trend"
    return {
        "summary": f"Over the last {count(months, 'month')}, ratings of {name} are {trend}.",
        "months": [
            {
                "month": day(row["posted_on"]).split(" ", 1)[1],
                "reviews": row["reviews"],
                "rating": stars(row["mean"]),
            }
            for row in rows
        ],
    }


@tool(
    examples=[
        "Which has better reviews, this item or that item?",
        "Compare the reviews of these two",
        "Which of them do customers prefer?",
        "Which of the two is better reviewed?",
        "Is this one rated higher than that one?",
        "Whose owners are happier, this item or that item?",
        "Item vs item, going by the ratings",
        "Which gets fewer complaints, this item or that item?",
        "Which do people like more, this item or that item?",
    ]
)
def compare_product_reviews(context: Context, products: ProductsToCompare) -> Output:
    """The review figures of two or three products, side by side."""
    compared = dict(_reviews(context, product) for product in products)
    means = {name: _mean(reviews) for name, reviews in compared.items()}
    best = [name for name, mean in means.items() if mean == max(means.values())]
    return {
        "summary": f"Reviewers rate {listing(best)} highest.",
        "comparison": [
            {"product": name, "rating": stars(means[name]), "reviews": len(reviews)}
            | {"verdict": rules.verdict(means[name])}
            | _pros_and_cons(reviews)
            for name, reviews in compared.items()
        ],
    }


@tool(
    examples=[
        "Are the reviews of this item fake?",
        "Can I trust its ratings?",
        "Check this product for suspicious reviews",
        "Do these reviews look genuine?",
        "Were any of its reviews written by bots or paid for?",
        "Its five-star ratings seem fishy or dodgy",
        "Are the reviews of this item legit?",
        "Those glowing reviews look too good to be true",
        "Is somebody gaming its rating with spam?",
        "Are real people behind these reviews, or shills?",
        "Scan this item for bogus or planted feedback",
    ]
)
def detect_fake_reviews(context: Context, product: Product) -> Output:
    """A product's suspect reviews, and the risk that its rating misleads."""
    name, reviews = _reviews(context, product)
    suspects = []
    for row in reviews:
        why = rules.suspicion(row["stars"], row["text"], verified=row["verified"], flagged=row["flagged"])
        if why:
            suspects.append(_row(row) | {"why": why})
    risk = rules.fake_review_risk(len(suspects), len(reviews))
    return {
        "summary": f"The risk for {name} is {risk}: {len(suspects)} of {len(reviews)} reviews look fake.",
        "suspects": suspects[:10],
    }


@tool(
    roles=["seller"],
    examples=[
        "Draft a reply to the worst review of my item",
        "Write a response to review 42",
        "Help me answer an unhappy reviewer",
        "How should I respond to the bad review of my product?",
        "Compose a seller reply",
        "A buyer slated my item, what do I say to them?",
        "Word a courteous answer to the one-star review of my item",
        "Write back to the customer who criticised my item",
        "Prepare an apology for the reviewer of my listing",
        "Reply to the latest complaint about my item",
    ],
)
def draft_seller_response(
    context: Context, product: Product, review: Annotated[int | None, Field(ge=1)] = None
) -> Output:
    """Draft a reply to a review of one of the seller's own products. It posts nothing.

    Args:
        review: The review's number. By default, the one with the fewest stars.
    """
    seller = find_product(context, product)["seller_id"]
    if not context.asker.has_role("admin") and seller != account(context)["id"]:
        raise ToolError("You can draft replies only to reviews of your own products.")
    name, reviews = _reviews(context, product, "worst")
    chosen = next((row for row in reviews if review in (None, row["id"])), None)
    if chosen is None:
        raise ToolError(f"Review {review} is not a review of {name}.")
    if chosen["stars"] <= 2:
        draft = f"We are sorry that {name} let you down. Please get in touch, so that we can put it right."
    elif chosen["stars"] == 3:
        draft = f"Thank you for your fair review of {name}. We would like to hear what would make it better."
    else:
        draft = f"Thank you! We are delighted that you are enjoying {name}."
    return {
        "summary": "Here is a draft. Nothing has been posted.",
        "draft": draft,
        "in_reply_to": [_row(chosen)],
    }
