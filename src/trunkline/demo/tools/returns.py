"""Returns and their refunds."""

from datetime import date

from trunkline import Confirm, Context, ToolError, tool
from trunkline.demo import rules
from trunkline.demo.lookups import Order, Reason, ReturnedOrder, changeable_order, visible_order
from trunkline.demo.shop import Output, Row, once, shop_of
from trunkline.demo.tools.orders import named, pay_refund, record
from trunkline.demo.wording import count, day, money

_STAGES = {
    "requested": "has been requested. Send the parcel back with its label",
    "approved": "is approved. Send the parcel back with its label",
    "shipped back": "is on its way back to us",
    "received": "has been received, so its refund can be paid",
    "refunded": "has already been refunded",
    "denied": "was denied",
}


def _return_of(context: Context, order: Row) -> Row | None:
    return shop_of(context).first("SELECT * FROM returns WHERE order_id = ?", order["id"])


def _stage(order: Row, opened: Row | None) -> str:
    if opened is None:
        return f"No return has been opened for order {named(order)}."
    return f"The return of order {named(order)} {_STAGES[opened['status']]}."


def _days_left(order: Row) -> int:
    return rules.return_days_left(date.fromisoformat(order["delivered_on"]))


def _refusal(context: Context, order: Row) -> str | None:
    """Why an order cannot be returned, if it cannot."""
    if opened := _return_of(context, order):
        reason = f"it already has a return, which is at the stage “{opened['status']}”"
    elif order["status"] != "delivered":
        reason = f"it is {order['status']}, not delivered"
    elif _days_left(order) < 0:
        reason = f"it was delivered on {day(order['delivered_on'])}, more than {rules.RETURN_DAYS} days ago"
    else:
        return None
    return f"Order {named(order)} cannot be returned: {reason}."


@tool(
    examples=[
        "Can I still return order 1042?",
        "Is my last order eligible for a return?",
        "Is it too late to return what I bought?",
        "How many days do I have left to return my purchase?",
        "Is that order still returnable?",
        "Can I return it?",
        "What is the deadline for sending 1077 back?",
        "Am I within the return window for this item?",
        "Would you still accept it back, or is it too old?",
        "Could I send this item back if I wanted to?",
        "Have I missed the cutoff for returning 1042?",
        "Does the item I bought qualify for a return?",
        "Until when can this item go back?",
        "Am I allowed to return order 1100?",
        "Can I send the second one back?",
    ]
)
def check_return_eligibility(context: Context, order: Order) -> Output:
    """Whether an order can be returned, why not, and how many days are left."""
    found = visible_order(context, order)
    if refusal := _refusal(context, found):
        return {"summary": refusal}
    left = _days_left(found)
    window = f"You have {count(left, 'day')} left." if left else "Today is the last day."
    return {"summary": f"Yes, order {named(found)} can be returned. {window}"}


def _returnable(context: Context, order: int) -> Row:
    found = changeable_order(context, order)
    if refusal := _refusal(context, found):
        raise ToolError(refusal)
    return found


def _confirm_return(context: Context, order: int, reason: str | None, refund_to: rules.RefundMethod) -> str:
    found = _returnable(context, order)
    return f"Return order {named(found)} for a refund of {money(found['total_cents'])} to {refund_to}."


@tool(
    approval=_confirm_return,
    examples=[
        "I want to return my last order",
        "Return this item because it doesn't fit",
        "Start a return for order 1042",
        "Send my order back",
        "I'd like to send it back for store credit",
        "Take it back, it arrived broken",
        "Ship this back to you, I don't want to keep it",
        "Give me a return label",
        "Open a return on 1077",
        "Set up a return of this item",
        "Arrange a return, it is the wrong size",
        "Send this item back, it is too big or too small",
        "Return the item that I just got or received",
        "Begin a return on my latest order",
        "Book a return for 1100, it is faulty",
        "Post it back to you for a refund",
        "Request a return of the item I bought",
        "Raise a return for order 1042",
    ],
)
@once
def initiate_return(
    context: Context,
    order: Order,
    reason: Reason | None = None,
    refund_to: rules.RefundMethod = "original payment",
) -> Output:
    """Open a return for a whole delivered order, and issue its label. It checks eligibility itself.

    Args:
        reason: Why, if the user said.
    """
    found = _returnable(context, order)
    label = f"RET-{order}"
    shop_of(context).run(
        "INSERT INTO returns VALUES (?, 'requested', ?, ?, ?, ?, date('now'))",
        *(order, reason or "None given", refund_to, found["total_cents"], label),
    )
    record(context, order, found["status"], "Return requested")
    return {
        "summary": f"The return of order {named(found)} is open. The refund follows once we have the parcel.",
        "label": label,
        "refund": f"{money(found['total_cents'])} to {refund_to}",
    }


def _refundable(context: Context, order: int) -> tuple[Row, Row]:
    found = changeable_order(context, order)
    opened = _return_of(context, found)
    if opened is None or opened["status"] != "received":
        raise ToolError(f"{_stage(found, opened)} A refund is paid once, after we receive the return.")
    return found, opened


def _confirm_refund(context: Context, order: int, refund_to: rules.RefundMethod | None) -> Confirm:
    found, opened = _refundable(context, order)
    cents = opened["amount_cents"]
    method = refund_to or opened["method"]
    return Confirm(
        f"Refund {money(cents)} to {found['customer']}'s {method} for order {named(found)}.",
        role="staff" if cents > rules.LARGE_REFUND_CENTS else None,
    )


@tool(
    approval=_confirm_refund,
    examples=[
        "Refund order 1042",
        "Pay out the refund for what I sent back",
        "Give me my money back for the item I returned",
        "Issue my refund as store credit",
        "Process the refund for my returned order",
        "I want my refund",
        "Pay my refund for 1077",
        "Release the refund on 1042",
        "Approve and pay the refund for order 1100",
        "Reimburse the customer for 1077",
        "Push the refund through for 1042",
        "Complete the refund to my card",
        "Go ahead with refunding 1100",
    ],
)
@once
def process_refund(
    context: Context, order: ReturnedOrder, refund_to: rules.RefundMethod | None = None
) -> Output:
    """Pay the refund for a return that the shop has received.

    Args:
        refund_to: Only to change what the user chose when opening the return.
    """
    found, opened = _refundable(context, order)
    method = refund_to or opened["method"]
    shop_of(context).run(
        "UPDATE returns SET status = 'refunded', method = ? WHERE order_id = ?", method, order
    )
    record(context, order, "returned", "Refund paid")
    paid = pay_refund(context, found, opened["amount_cents"], method)
    return {"summary": f"Order {named(found)} is refunded. {paid}"}


@tool(
    examples=[
        "How is my return going?",
        "Have you received what I sent back?",
        "What's the status of the return for order 1042?",
        "Has my refund come through yet?",
        "Where is my refund?",
        "Any news on the item I returned?",
        "Did my returned item reach you?",
        "Check on my return",
        "Was my return approved or denied?",
        "I posted it back last week, has it arrived?",
        "When do I get my money for the item I sent back?",
        "Has return 1077 been refunded?",
        "I am still waiting to be refunded",
        "What stage is my return at?",
    ]
)
def get_return_status(context: Context, order: ReturnedOrder) -> Output:
    """How far an order's return has got."""
    found = visible_order(context, order)
    opened = _return_of(context, found)
    result = {"summary": _stage(found, opened)}
    if opened:
        result |= {
            "requested": day(opened["requested_on"]),
            "reason": opened["reason"],
            "refund": f"{money(opened['amount_cents'])} to {opened['method']}",
            "label": opened["label"],
        }
    return result
