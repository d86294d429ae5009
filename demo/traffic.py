"""The shop's application. It speaks only SQL, and knows nothing of Redis."""

import random

from harness import Session

_KEPT_ORDERS = 500


def serve_a_customer(shop: Session) -> None:
    """Takes one order, ships an earlier one, and deletes the oldest."""
    customers = shop.query("SELECT id FROM customers ORDER BY RAND() LIMIT 1")
    products = shop.query(
        "SELECT id, price FROM products ORDER BY RAND() LIMIT %s", [random.randint(1, 3)]
    )
    if not customers:
        return
    basket = [(product, price, random.randint(1, 4)) for product, price in products]
    total = sum(price * quantity for _, price, quantity in basket)
    with shop.transaction():
        shop.execute(
            "INSERT INTO orders (customer_id, total) VALUES (%s, %s)", [customers[0][0], total]
        )
        order = shop.scalar("SELECT LAST_INSERT_ID()")
        for product, _, quantity in basket:
            shop.execute(
                "INSERT INTO order_items (order_id, product_id, quantity) VALUES (%s, %s, %s)",
                [order, product, quantity],
            )
            shop.execute("UPDATE products SET sold = sold + %s WHERE id = %s", [quantity, product])
    shop.execute("UPDATE orders SET status = 'shipped' WHERE id = %s", [order - 20])
    shop.execute("DELETE FROM orders WHERE id = %s", [order - _KEPT_ORDERS])
