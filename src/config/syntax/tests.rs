//! Tests of the guard and the reader.
