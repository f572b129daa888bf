"""The same jobs as a competent user of other libraries would write them."""
