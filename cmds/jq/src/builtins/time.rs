//! Built-in functions on times, by the C library's formats.
//!
//! A broken-down time is `[year, month from 0, day, hour, minute, second, weekday, day of year]`.

use std::ffi::CString;
use std::time::SystemTime;

use agentbox_common::time::{self, Zone};
use agentbox_sys::time::Tm;

use super::Table;
use crate::signal::{Outcome, fail};
use crate::value::Value;

pub const TABLE: Table = &[
    ("now", 0, |_, _| {
        Ok(SystemTime::UNIX_EPOCH.elapsed().map_or(0.0, |elapsed| elapsed.as_secs_f64()).into())
    }),
    ("gmtime", 0, |input, _| break_down(&input, Zone::Utc, "gmtime")),
    ("localtime", 0, |input, _| break_down(&input, Zone::Local, "localtime")),
    ("mktime", 0, |input, _| match (input.as_array(), from_array(&input)) {
        (None, _) => fail("mktime requires array inputs"),
        (_, None) => fail("mktime requires parsed datetime inputs"),
        (_, Some(mut time)) => Ok((Zone::Utc.join(&mut time) as f64).into()),
    }),
    ("strftime", 1, |input, format| write(&input, &format[0], Zone::Utc, "strftime")),
    ("strflocaltime", 1, |input, format| write(&input, &format[0], Zone::Local, "strflocaltime")),
    ("strptime", 1, |input, format| read(&input, &format[0])),
];

fn split(zone: Zone, seconds: f64) -> Outcome<Tm> {
    match zone.split(seconds as i64) {
        Some(time) => Ok(time),
        None => fail("error converting number of seconds since epoch to datetime"),
    }
}

fn to_array(time: &Tm, fraction: f64) -> Vec<Value> {
    let fields = [
        time.tm_year,
        time.tm_mon,
        time.tm_mday,
        time.tm_hour,
        time.tm_min,
        time.tm_sec,
        time.tm_wday,
        time.tm_yday,
    ];
    let offsets = [1900.0, 0.0, 0.0, 0.0, 0.0, fraction, 0.0, 0.0];
    fields
        .into_iter()
        .zip(offsets)
        .map(|(field, offset)| (f64::from(field) + offset).into())
        .collect()
}

fn from_array(input: &Value) -> Option<Tm> {
    let numbers =
        input.as_array()?.iter().take(8).map(|field| field.as_number().map(|field| field as i32));
    let [year, month, day, hour, minute, second] =
        *numbers.collect::<Option<Vec<_>>>()?.first_chunk()?;
    let mut time = Tm::default();
    (time.tm_year, time.tm_mon, time.tm_mday) = (year.saturating_sub(1900), month, day);
    (time.tm_hour, time.tm_min, time.tm_sec, time.tm_isdst) = (hour, minute, second, -1);
    Some(time)
}

fn break_down(input: &Value, zone: Zone, name: &str) -> Outcome {
    let Some(seconds) = input.as_number() else {
        return fail(format!("{name}() requires numeric inputs"));
    };
    Ok(to_array(&split(zone, seconds)?, seconds - seconds.floor()).into())
}

fn c_string(value: &Value) -> Option<CString> {
    CString::new(value.as_str()?).ok()
}

fn write(input: &Value, format: &Value, zone: Zone, name: &str) -> Outcome {
    let mut time = match (input.as_number(), from_array(input)) {
        (Some(seconds), _) => split(zone, seconds)?,
        (_, Some(mut time)) => {
            zone.join(&mut time);
            time
        }
        _ => return fail(format!("{name}/1 requires parsed datetime inputs")),
    };
    let Some(format) = c_string(format) else {
        return fail(format!("{name}/1 requires a string format"));
    };
    if zone == Zone::Utc {
        time.tm_zone = Some(c"UTC");
    }
    Ok(Value::lossy(&time::format(format.as_bytes(), &time)))
}

fn read(input: &Value, format: &Value) -> Outcome {
    let (Some(text), Some(pattern)) = (c_string(input), c_string(format)) else {
        return fail("strptime/1 requires string inputs and arguments");
    };
    let mut time = Tm::default();
    // jq's answers for a text with no date in it.
    (time.tm_wday, time.tm_yday) = (8, 367);
    let rest = time::parse(&text, &pattern, &mut time);
    let Some(rest) = rest.filter(|rest| rest.first().is_none_or(u8::is_ascii_whitespace)) else {
        return fail(format!(
            "date \"{}\" does not match format \"{}\"",
            input.to_text(),
            format.to_text()
        ));
    };
    Ok(to_array(&time, 0.0)
        .into_iter()
        .chain((!rest.is_empty()).then(|| Value::lossy(rest)))
        .collect())
}
