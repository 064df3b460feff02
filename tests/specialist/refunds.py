"""A specialist with an action that needs approval."""

from trunkline import Confirm, Context, ScriptedModel, Specialist, tool
from trunkline.models.scripted import call


def refunds():
    """The specialist, and what it has paid. Its model refunds the amount that a message ends with."""
    paid = []

    def ask_first(amount: int, context: Context):
        return Confirm(f"Refund {amount}", role="manager" if amount > 100 else None)

    @tool(approval=ask_first)
    def refund(amount: int, context: Context) -> str:
        """Pay a refund."""
        paid.append((amount, context.idempotency_key))
        return f"Paid {amount}."

    def script(request):
        last = request.messages[-1]
        return last.text if last.role == "tool" else call("refund", amount=int(last.text.split()[-1]))

    return Specialist("Refunds", "Pays refunds.", tools=[refund], model=ScriptedModel(script)), paid
