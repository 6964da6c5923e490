import unittest

from shop.prices import average_price, split_bill


class PricesTest(unittest.TestCase):
    def test_average_price(self):
        self.assertEqual(average_price([100, 300]), 200)

    def test_split_bill(self):
        self.assertEqual(split_bill(90, 3), [30, 30, 30])
