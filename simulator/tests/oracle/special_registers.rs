use crate::case::{Case, module};

pub fn cases() -> Vec<Case> {
    let body = ".reg .b64 %at; mad.wide.u32 %at, %id, 4, %out; st.global.u32 [%at], %lane;";
    vec![Case { output_size: 128, ..Case::new("laneid", module("", body)) }]
}
