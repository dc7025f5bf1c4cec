//! The promise of a safe launch: its kernel gives the unchecked kernel's results or stops, and touches no
//! byte outside its views.

mod children;
mod hazards;
mod idioms;
mod launch;
mod random;
mod uncheckable;
