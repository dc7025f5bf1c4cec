//! The one way to reinterpret a buffer's bytes.

use bytemuck::Pod;
use cudarc::driver::{CudaView, CudaViewMut, DevicePtr};
use device_repr_core::DevicePointer;

use crate::cuda::capture::is_clear_of_captures;
use crate::cuda::events::on_idle_stream;
use crate::error::{Error, Result};

/// Views the bytes of `view` as `B`s, as `bytemuck::try_cast_slice` does on the host.
///
/// # Errors
///
/// If the bytes are no whole number of `B`s, or are not aligned for them.
pub fn cast<'a, B: Pod, A: Pod>(view: CudaView<'a, A>) -> Result<CudaView<'a, B>> {
    let len = cast_len::<A, B>(&view)?;
    // SAFETY: any bytes are a valid `Pod`, and `cast_len` has checked size and alignment.
    Ok(unsafe { view.transmute(len) }.expect("the bytes are the same"))
}

/// [`cast`] for a mutable view.
///
/// # Errors
///
/// As for [`cast`].
pub fn cast_mut<'a, B: Pod, A: Pod>(mut view: CudaViewMut<'a, A>) -> Result<CudaViewMut<'a, B>> {
    let len = cast_len::<A, B>(&view)?;
    // SAFETY: as in `cast`.
    let cast = unsafe { view.transmute_mut::<B>(len) }.expect("the bytes are the same");
    // SAFETY: the new view refers to the buffer and not to `view`, whose borrow of `'a` it takes over.
    Ok(unsafe { std::mem::transmute::<CudaViewMut<'_, B>, CudaViewMut<'a, B>>(cast) })
}

fn cast_len<A, B>(view: &impl DevicePtr<A>) -> Result<usize> {
    let stream = view.stream();
    if is_clear_of_captures(stream) {
        return elements::<B>(DevicePointer::new(view).address(), view.num_bytes());
    }
    // cudarc gives the address only with a wait, which could spoil the capture.
    stream.context().bind_to_thread()?;
    let address = on_idle_stream(stream.context(), |idle| {
        let (address, guard) = view.device_ptr(idle);
        // Dropping it would record a read that has not happened.
        std::mem::forget(guard);
        address
    })?;
    elements::<B>(address, view.num_bytes())
}

fn elements<B>(address: u64, bytes: usize) -> Result<usize> {
    let (name, size, align) = (std::any::type_name::<B>(), size_of::<B>(), align_of::<B>());
    let problem = match bytes {
        0 => return Ok(0),
        _ if !bytes.is_multiple_of(size) => {
            format!("{bytes} bytes are no multiple of the {size} of `{name}`; slice the view")
        }
        _ if !address.is_multiple_of(align as u64) => {
            format!(
                "the view starts at {address:#x}, and `{name}` needs a multiple of {align}; start it there"
            )
        }
        _ => return Ok(bytes / size),
    };
    Err(Error::Copy { problem })
}

#[cfg(test)]
mod tests {
    use super::*;
    use device_repr_core::Float4;

    #[test]
    fn a_cast_needs_whole_and_aligned_elements() {
        let cases = [(256, 32, Some(2)), (260, 0, Some(0)), (256, 24, None), (260, 32, None)];
        for (address, bytes, len) in cases {
            assert_eq!(elements::<Float4>(address, bytes).ok(), len);
        }
        assert!(elements::<()>(256, 4).is_err());
    }
}
