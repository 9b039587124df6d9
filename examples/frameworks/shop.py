"""The tools and the prompt that every agent in this folder shares."""

INSTRUCTIONS = "You help the customers of a shop. Look an order up before you answer. Refund only a lost order."
ORDERS = {"A17": "shipped on Monday", "B02": "lost in the post"}


def get_order(order: str) -> str:
    """Gives the status of an order."""
    return ORDERS.get(order, "no such order")


def refund(order: str) -> str:
    """Pays the customer back."""
    return f"refunded {order}"
