//! Seeded properties of the parser and the expander.
