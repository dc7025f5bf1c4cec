//! One copy, in each of the ways that a program can write it.

use std::sync::Arc;

use cudarc::driver::CudaStream;
use device_repr::{Copier, Result};

use crate::buffers::{Memory, Source, Target, with_owned, with_source, with_target};
use crate::program::{Part, Place, Route};

/// A stream with its copier.
pub struct Lane {
    pub stream: Arc<CudaStream>,
    copier: Copier,
}

impl Lane {
    pub fn new(stream: Arc<CudaStream>) -> Self {
        Self { copier: Copier::new(&stream), stream }
    }

    pub fn upload(
        &self,
        route: Route,
        buffers: &mut Vec<Memory>,
        to: Place,
        values: &[f32],
    ) -> Result<()> {
        if route == Route::Pending && to.part == Part::Whole {
            let (memory, result) = with_owned!(buffers.remove(to.buffer), |slice| {
                let (_, slice, result) = self.copier.upload_async(values.to_vec(), slice).wait();
                (slice.into(), result)
            });
            buffers.insert(to.buffer, memory);
            return result;
        }
        with_target!(&mut buffers[to.buffer].target(to.part), |to| match route {
            Route::Cudarc => Ok(self.stream.memcpy_htod(values, to)?),
            Route::Copier | Route::Pending => self.copier.upload_into(values, to),
            Route::Staged => self.copier.upload_iter_into(values.iter().copied(), to),
        })
    }

    pub fn download(
        &self,
        route: Route,
        buffers: &mut Vec<Memory>,
        from: Place,
        values: &mut [f32],
    ) -> Result<()> {
        if route == Route::Pending && from.part == Part::Whole {
            let (memory, result) = with_owned!(buffers.remove(from.buffer), |slice| {
                let (slice, host, result) =
                    self.copier.download_async(slice, values.to_vec()).wait();
                values.copy_from_slice(&host);
                (slice.into(), result)
            });
            buffers.insert(from.buffer, memory);
            return result;
        }
        with_source!(&buffers[from.buffer].source(from.part), |from| match route {
            Route::Cudarc => Ok(self.stream.memcpy_dtoh(from, values)?),
            Route::Copier | Route::Pending => self.copier.download_into(from, values),
            Route::Staged => self.copier.download_iter_into(from, values),
        })
    }

    pub fn copy(&self, route: Route, to: &mut Target, from: &Source) -> Result<()> {
        with_target!(to, |to| with_source!(from, |from| match route {
            Route::Cudarc => Ok(self.stream.memcpy_dtod(from, to)?),
            Route::Copier | Route::Staged | Route::Pending => self.copier.copy_into(from, to),
        }))
    }
}
