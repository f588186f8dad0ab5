//! Figures are read back with an XML parser and a PNG decoder.

mod figures;
mod structure;
