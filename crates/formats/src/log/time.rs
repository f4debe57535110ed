//! Times as logs and spreadsheets write them. One without a zone is in UTC.

use chrono::format::{Item, Parsed, StrftimeItems, parse_and_remainder};
use chrono::{DateTime, NaiveDate, NaiveTime};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

/// Nanoseconds since 1970, if the day comes first and if the month does.
#[derive(Clone, Copy)]
pub struct Moment([i64; 2]);

const PLAIN_DATES: [&str; 11] = [
    "%B %d %Y",
    "%Y%m%d",
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d.%m.%Y",
    "%d %b %Y",
    "%d-%b-%Y",
    "%b %d, %Y",
    "%d %B %Y",
    "%B %d, %Y",
    "%a, %d %b %Y",
];
const TWO_WAY_DATES: [[&str; 2]; 2] = [["%d/%m/%Y", "%m/%d/%Y"], ["%d-%m-%Y", "%m-%d-%Y"]];
const TIMES: [&str; 5] = ["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M", "%H%M%S%.f"];

type Format = Vec<Item<'static>>;

pub struct Clock {
    is_wanted: bool,
    /// Times are only shown, so one that cannot be read is merely missing.
    is_lenient: bool,
    order: Option<DateOrder>,
    /// Each with its two readings; the one that fitted last is tried first.
    dates: Vec<[Format; 2]>,
    times: Vec<Format>,
}

fn nanoseconds(seconds: &str) -> Option<i64> {
    let point = seconds.bytes().position(|byte| matches!(byte, b'.' | b','));
    let (whole, fraction) = point.map_or((seconds, ""), |point| (&seconds[..point], &seconds[point + 1..]));
    if ![whole, fraction].iter().all(|part| part.bytes().all(|byte| byte.is_ascii_digit())) {
        return Some(seconds.replace(',', ".").parse::<f64>().ok()? * 1e9)
            .filter(|time| time.abs() < 9e18)
            .map(|time| time.round() as i64);
    }
    let scales = [100_000_000, 10_000_000, 1_000_000, 100_000, 10_000, 1_000, 100, 10, 1];
    let billionths = fraction.bytes().zip(scales).map(|(digit, scale)| i64::from(digit - b'0') * scale).sum();
    whole.parse::<i64>().ok()?.checked_mul(1_000_000_000)?.checked_add(billionths)
}

impl Clock {
    pub fn new(order: Option<DateOrder>, is_used: bool, is_shown: bool) -> Self {
        let format = |text| StrftimeItems::new(text).collect::<Format>();
        let dates = PLAIN_DATES
            .into_iter()
            .map(|date| [date, ""])
            .chain(TWO_WAY_DATES)
            .map(|pair| pair.map(format))
            .collect();
        Self {
            is_wanted: is_used || is_shown,
            is_lenient: !is_used,
            order,
            dates,
            times: TIMES.map(format).into(),
        }
    }

    pub fn is_settled(&self) -> bool {
        self.order.is_some() || self.is_lenient
    }

    pub fn resolve(&self, Moment(readings): Moment) -> Option<i64> {
        if readings[0] == readings[1] {
            Some(readings[0])
        } else {
            self.order.map(|order| readings[order as usize])
        }
    }

    fn read(&self, text: &str, date: &Format) -> Option<i64> {
        let mut parsed = Parsed::new();
        let rest =
            parse_and_remainder(&mut parsed, text, date.iter()).ok()?.trim_start_matches([' ', 'T', ',']);
        // `%Y` takes a year of two digits as it stands.
        let year = parsed.year().filter(|year| {
            *year >= 100 || !matches!(date[0], Item::Numeric(chrono::format::Numeric::Year, _))
        })?;
        let rest = &rest.replace(',', ".");
        let day = NaiveDate::from_ymd_opt(
            if year < 100 { year + if year < 70 { 2000 } else { 1900 } } else { year },
            parsed.month()?,
            parsed.day()?,
        )?;
        let of_day = |format: &Format| {
            let mut parsed = Parsed::new();
            let zone = parse_and_remainder(&mut parsed, rest, format.iter())
                .ok()?
                .trim()
                .trim_start_matches("UTC")
                .trim_start_matches("GMT");
            let offset = if matches!(zone, "" | "Z") {
                0
            } else {
                chrono::format::parse(&mut parsed, zone, StrftimeItems::new("%#z"))
                    .ok()
                    .and(parsed.offset())?
            };
            Some((parsed.to_naive_time().ok()?, offset))
        };
        let (time, offset) =
            if rest.is_empty() { (NaiveTime::MIN, 0) } else { self.times.iter().find_map(of_day)? };
        day.and_time(time).and_utc().timestamp_nanos_opt()?.checked_sub(i64::from(offset) * 1_000_000_000)
    }

    /// `None` if times are not wanted.
    #[inline]
    pub fn parse(&mut self, text: &str) -> Result<Option<Moment>, String> {
        match self.is_wanted.then(|| nanoseconds(text)) {
            None => Ok(None),
            Some(Some(time)) => Ok(Some(Moment([time; 2]))),
            Some(None) => self.parse_date(text),
        }
    }

    /// Like `parse`, but a number is not seconds.
    pub fn parse_date(&mut self, text: &str) -> Result<Option<Moment>, String> {
        let moment = self.is_wanted.then(|| self.moment(text));
        moment.filter(|own| own.is_ok() || !self.is_lenient).transpose()
    }

    fn moment(&mut self, text: &str) -> Result<Moment, String> {
        if let Some(time) =
            DateTime::parse_from_rfc3339(text).ok().and_then(|time| time.timestamp_nanos_opt())
        {
            return Ok(Moment([time; 2]));
        }
        for position in 0..self.dates.len() {
            let [first, second] = &self.dates[position];
            let (is_plain, readings) = (
                second.is_empty(),
                [self.read(text, first), (!second.is_empty()).then(|| self.read(text, second)).flatten()],
            );
            let (time, order) = match readings {
                [None, None] => continue,
                [Some(first), Some(second)] => return Ok(Moment([first, second])),
                [Some(time), None] => (time, DateOrder::DayFirst),
                [None, Some(time)] => (time, DateOrder::MonthFirst),
            };
            if !is_plain && *self.order.get_or_insert(order) != order {
                return Err(format!(
                    "`{}` has its day and month the other way round from the other dates",
                    crate::excerpt(text)
                ));
            }
            self.dates.swap(0, position);
            return Ok(Moment([time; 2]));
        }
        let hint = if text.parse::<f64>().is_ok() {
            "a number must be seconds, not milliseconds or a spreadsheet's days, in a column that is not called `date`"
        } else {
            "write seconds, or as in 2024-03-01 14:30:00"
        };
        Err(format!("`{}` is not a time; {hint}", crate::excerpt(text)))
    }
}
