//! Where a warning goes.

use std::fmt::Display;
use std::io::{self, Write};

use log::{Level, LevelFilter, Metadata};

/// Gives `message` to the program's logger, or to standard error if it has none.
pub(crate) fn warn(message: impl Display) {
    if has_logger() {
        log::warn!("{message}");
    } else {
        // `eprintln!` would panic on a closed pipe, and a test that passes would swallow it.
        _ = writeln!(io::stderr(), "warning: device-repr: {message}");
    }
}

/// `log` does not say, but until a logger is installed its level is off and nothing is enabled.
fn has_logger() -> bool {
    log::max_level() != LevelFilter::Off
        || log::logger().enabled(&Metadata::builder().level(Level::Error).build())
}
