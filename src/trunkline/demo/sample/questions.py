"""Things to try first, by the user's role."""

_STAFF = (
    "@triage Which orders are late?",
    "@triage Why is order 1118 late?",
    "How many active customers do we have?",
    "Average review rating by category",
    "How many orders were delivered in the last 7 days?",
    "Show returns by region this month",
    "Show the cancelled orders",
)

QUESTIONS = {
    "customer": (
        "Which stores carry the winter coat, and what is its stock?",
        "Find noise-cancelling wireless headphones for at most $300",
        "Compare the Hush 700 with the Studio Pro",
        "Where is my newest order?",
        "Is now a good time to buy the Glide mouse?",
        "How do owners rate the vacuum?",
        "When is the vacuum back in stock?",
        "Return the jacket and suggest a warmer one below $200",
        "Show me laptops under $1,000",
        "What is your return policy?",
    ),
    "seller": (
        "Which of my products are low on stock?",
        "Are the earbuds' reviews fake?",
        "Are the vacuum's reviews getting better?",
    ),
    "staff": _STAFF,
    "admin": _STAFF,
}
