//! Stands in for `binary` where its feature is off.

use super::Signatures;
use super::target::{Device, Runnable};
use crate::error::{Error, Result};

pub(crate) fn read_all(_: &[u8]) -> Result<Signatures> {
    Err(feature_is_off())
}

pub(crate) fn read_for(_: &[u8], _: Device) -> Result<Runnable> {
    Err(feature_is_off())
}

pub(crate) fn read_for_driver(_: &[u8], _: Device) -> Result<Result<Runnable>> {
    Ok(Err(feature_is_off()))
}

pub(crate) fn each_ptx(_: &[u8], _: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    Err(feature_is_off())
}

fn feature_is_off() -> Error {
    let problem = "this build cannot read binaries; turn on device-repr's feature `binaries`";
    Error::Binary { problem: problem.to_owned() }
}
