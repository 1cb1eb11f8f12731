"""Description-logic concepts, roles and features: syntax, enumeration and batched evaluation."""
