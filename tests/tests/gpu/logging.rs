//! What is logged. A process has one logger, so this is one test.

use std::sync::Mutex;

use device_repr::{Module, Policy};
use device_repr_tests::fixtures::DEVICE;
use device_repr_tests::gpu::{Gpu, ONE};
use device_repr_tests::on_both_drivers;

on_both_drivers!(a_warning_is_logged_once_for_each_kernel_and_argument_list);

fn a_warning_is_logged_once_for_each_kernel_and_argument_list(gpu: &Gpu) {
    struct Recorder(Mutex<Vec<String>>);

    impl log::Log for Recorder {
        fn enabled(&self, _: &log::Metadata) -> bool {
            true
        }

        fn log(&self, record: &log::Record) {
            self.0.lock().unwrap().push(record.args().to_string());
        }

        fn flush(&self) {}
    }

    static LOG: Recorder = Recorder(Mutex::new(Vec::new()));
    log::set_logger(&LOG).unwrap();
    log::set_max_level(log::LevelFilter::Warn);
    let module = Module::load(&gpu.context, DEVICE).unwrap().with_policy(Policy::lenient());
    let out = gpu.stream.alloc_zeros::<i32>(1).unwrap();
    for _ in 0..3 {
        let narrow = module.kernel("narrow").unwrap();
        unsafe {
            narrow.launch(&gpu.stream, ONE, (&out, 1_u32)).unwrap();
            narrow.builder(&gpu.stream).arg(&out).arg(&1_u32).launch(ONE).unwrap();
            narrow.launch(&gpu.stream, ONE, (&out, 1, 2)).unwrap();
            narrow.launch(&gpu.stream, ONE, (&out, 1)).unwrap();
        }
    }
    let log = LOG.0.lock().unwrap();
    assert!(
        matches!(&log[..], [a, b] if a.contains("[signedness]") && b.contains("[extra-argument]")),
        "{log:?}"
    );
}
