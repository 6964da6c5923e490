"""Prices in cents."""


def average_price(prices):
    if not prices:
        return 0
    return sum(prices) // len(prices)


def split_bill(total, people):
    share = total // people
    return [share] * people
