//! What the server promises when it is killed, its files are damaged or its input is bad.

mod bad_copy;
mod cache;
mod check;
mod damage;
mod kill;
mod lifecycle;
mod transfers;
