"""Write examples/orders: generated orders from 1 to 8 March 2024. Five things go wrong on the last day."""

from pathlib import Path

from scheffe.flows.demo_orders import write_orders

days = write_orders(Path(__file__).with_name("orders"))
print(f"Wrote {len(days)} days to {days[0].parent}")
