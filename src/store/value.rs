//! What a column can hold, and how each database takes it.

use bytes::Bytes;
use sqlx::{
    Arguments, Database, Decode, Encode, Postgres, Sqlite, Type,
    encode::IsNull,
    error::BoxDynError,
    postgres::{PgArgumentBuffer, PgArguments, PgHasArrayType, PgTypeInfo, PgValueFormat, PgValueRef, types::Oid},
    sqlite::{SqliteArgumentsBuffer, SqliteTypeInfo, SqliteValueRef},
};

use crate::model::{Name, Revision, Time};

#[derive(Clone, Debug)]
pub enum Value {
    Bool(bool),
    Int(i64),
    Text(Name),
    Bytes(Bytes),
    Time(Option<Time>),
}

macro_rules! values_from {
    ($($source:ty => $convert:expr,)*) => {$(
        impl From<$source> for Value {
            fn from(source: $source) -> Value {
                $convert(source)
            }
        }
    )*};
}

values_from! {
    bool => Value::Bool,
    i64 => Value::Int,
    Revision => |revision: Revision| Value::Int(i64::try_from(revision.0).unwrap_or(i64::MAX)),
    &str => |text| Value::Text(Name::new(text)),
    &Name => |name: &Name| Value::Text(name.clone()),
    Bytes => Value::Bytes,
    Vec<u8> => |bytes| Value::Bytes(Bytes::from(bytes)),
    Time => |time| Value::Time(Some(time)),
    Option<Time> => Value::Time,
}

impl Value {
    /// About how many bytes it takes to send.
    pub fn size(&self) -> usize {
        match self {
            Value::Bool(_) | Value::Int(_) | Value::Time(_) => 8,
            Value::Text(text) => text.len(),
            Value::Bytes(bytes) => bytes.len(),
        }
    }
}

pub fn arguments<DB: Database>(values: &[Value]) -> Result<DB::Arguments, sqlx::Error>
where
    for<'a> bool: Encode<'a, DB> + Type<DB>,
    for<'a> i64: Encode<'a, DB> + Type<DB>,
    for<'a> &'a str: Encode<'a, DB> + Type<DB>,
    for<'a> &'a [u8]: Encode<'a, DB> + Type<DB>,
    for<'a> Option<Time>: Encode<'a, DB> + Type<DB>,
{
    let mut arguments = DB::Arguments::default();
    for value in values {
        match value {
            Value::Bool(flag) => arguments.add(*flag),
            Value::Int(number) => arguments.add(*number),
            Value::Text(text) => arguments.add(text.as_str()),
            Value::Bytes(bytes) => arguments.add(&bytes[..]),
            Value::Time(time) => arguments.add(*time),
        }
        .map_err(sqlx::Error::Encode)?;
    }
    Ok(arguments)
}

/// Binds a column, whose values are all of one type, as one array.
pub fn add_array<'a>(
    arguments: &mut PgArguments,
    column: impl Iterator<Item = &'a Value> + Clone,
) -> Result<(), sqlx::Error> {
    macro_rules! array {
        ($pattern:pat => $element:expr) => {{
            let elements = column.map(|value| if let $pattern = value { Some($element) } else { None });
            arguments.add(elements.collect::<Option<Vec<_>>>())
        }};
    }
    match column.clone().next() {
        Some(Value::Bool(_)) => array!(Value::Bool(flag) => *flag),
        Some(Value::Int(_)) => array!(Value::Int(number) => *number),
        Some(Value::Text(_)) => array!(Value::Text(text) => text.as_str()),
        Some(Value::Bytes(_)) => array!(Value::Bytes(bytes) => &bytes[..]),
        Some(Value::Time(_)) => array!(Value::Time(time) => *time),
        None => Err("an empty column has no type".into()),
    }
    .map_err(sqlx::Error::Encode)
}

/// Postgres counts microseconds from the year 2000.
const POSTGRES_EPOCH: i64 = 946_684_800_000_000;

impl Type<Postgres> for Time {
    fn type_info() -> PgTypeInfo {
        PgTypeInfo::with_oid(Oid(1184)) // timestamptz
    }
}

impl PgHasArrayType for Time {
    fn array_type_info() -> PgTypeInfo {
        PgTypeInfo::with_oid(Oid(1185))
    }
}

impl Encode<'_, Postgres> for Time {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        // A time that Postgres refused would fail the whole batch. Only columns for people hold such extremes.
        Encode::<Postgres>::encode((*self).clamp(Time::FIRST, Time::LAST).micros() - POSTGRES_EPOCH, buffer)
    }
}

impl Decode<'_, Postgres> for Time {
    fn decode(value: PgValueRef<'_>) -> Result<Time, BoxDynError> {
        Ok(Time::from_micros(match value.format() {
            PgValueFormat::Binary => <i64 as Decode<Postgres>>::decode(value)?.saturating_add(POSTGRES_EPOCH),
            PgValueFormat::Text => value.as_str()?.parse::<jiff::Timestamp>()?.as_microsecond(),
        }))
    }
}

impl Type<Sqlite> for Time {
    fn type_info() -> SqliteTypeInfo {
        <i64 as Type<Sqlite>>::type_info()
    }
}

impl Encode<'_, Sqlite> for Time {
    fn encode_by_ref(&self, buffer: &mut SqliteArgumentsBuffer) -> Result<IsNull, BoxDynError> {
        Encode::<Sqlite>::encode(self.micros(), buffer)
    }
}

impl Decode<'_, Sqlite> for Time {
    fn decode(value: SqliteValueRef<'_>) -> Result<Time, BoxDynError> {
        <i64 as Decode<Sqlite>>::decode(value).map(Time::from_micros)
    }
}
