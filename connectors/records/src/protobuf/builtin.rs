//! Files that a schema may import with no reference, because every serializer and registry has them.
//! `protox` has those under `google/protobuf`.

pub(super) const CONFLUENT_META: &str = "confluent/meta.proto";

/// The source of a file, by its import path.
pub(super) fn source(path: &str) -> Option<String> {
    let (package, body) = match path {
        CONFLUENT_META => ("confluent", META.to_owned()),
        "confluent/type/decimal.proto" => {
            ("confluent.type", message("Decimal", "bytes value, uint32 precision, int32 scale"))
        }
        // Where Confluent's Python client had it.
        "confluent/types/decimal.proto" => {
            ("confluent.type", r#"import public "confluent/type/decimal.proto";"#.to_owned())
        }
        "confluent/type/variant.proto" => {
            ("confluent.type", message("Variant", "bytes metadata, bytes value"))
        }
        _ => ("google.type", google_type(path.strip_prefix("google/type/")?.strip_suffix(".proto")?)?),
    };
    Some(format!("syntax = \"proto3\"; package {package}; {body}"))
}

const META: &str = r#"
    import "google/protobuf/descriptor.proto";
    message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; repeated Rule rules = 4; }
    message Rule { string name = 1; string doc = 2; string expr = 3; string sql = 4; }
    extend google.protobuf.FileOptions { Meta file_meta = 1088; }
    extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
    extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
    extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
    extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }"#;

const DATE_TIME: &str = "
    message DateTime {
        int32 year = 1; int32 month = 2; int32 day = 3;
        int32 hours = 4; int32 minutes = 5; int32 seconds = 6; int32 nanos = 7;
        oneof time_offset { google.protobuf.Duration utc_offset = 8; TimeZone time_zone = 9; }
    }
    message TimeZone { string id = 1; string version = 2; }";

const PHONE_NUMBER: &str = "
    message PhoneNumber {
        message ShortCode { string region_code = 1; string number = 2; }
        oneof kind { string e164_number = 1; ShortCode short_code = 2; }
        string extension = 3;
    }";

fn google_type(file: &str) -> Option<String> {
    let importing = |file: &str, body: &str| format!("import \"google/protobuf/{file}.proto\"; {body}");
    Some(match file {
        "calendar_period" => enumeration(
            "CalendarPeriod",
            "CALENDAR_PERIOD_UNSPECIFIED DAY WEEK FORTNIGHT MONTH QUARTER HALF YEAR",
        ),
        "color" => importing(
            "wrappers",
            &message("Color", "float red, float green, float blue, google.protobuf.FloatValue alpha"),
        ),
        "date" => message("Date", "int32 year, int32 month, int32 day"),
        "datetime" => importing("duration", DATE_TIME),
        "dayofweek" => enumeration(
            "DayOfWeek",
            "DAY_OF_WEEK_UNSPECIFIED MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY SUNDAY",
        ),
        "decimal" => message("Decimal", "string value"),
        "expr" => message("Expr", "string expression, string title, string description, string location"),
        "fraction" => message("Fraction", "int64 numerator, int64 denominator"),
        "interval" => importing(
            "timestamp",
            &message("Interval", "google.protobuf.Timestamp start_time, google.protobuf.Timestamp end_time"),
        ),
        "latlng" => message("LatLng", "double latitude, double longitude"),
        "localized_text" => message("LocalizedText", "string text, string language_code"),
        "money" => message("Money", "string currency_code, int64 units, int32 nanos"),
        "month" => enumeration(
            "Month",
            "MONTH_UNSPECIFIED JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER \
             DECEMBER",
        ),
        "phone_number" => PHONE_NUMBER.to_owned(),
        "postal_address" => message(
            "PostalAddress",
            "int32 revision, string region_code, string language_code, string postal_code, \
             string sorting_code, string administrative_area, string locality, string sublocality, \
             repeated string address_lines, repeated string recipients, string organization",
        ),
        "quaternion" => message("Quaternion", "double x, double y, double z, double w"),
        "timeofday" => message("TimeOfDay", "int32 hours, int32 minutes, int32 seconds, int32 nanos"),
        _ => return None,
    })
}

/// The fields are numbered from one.
fn message(name: &str, fields: &str) -> String {
    let fields: String =
        fields.split(',').zip(1..).map(|(field, number)| format!("{field} = {number};")).collect();
    format!("message {name} {{ {fields} }}")
}

/// The values are numbered from zero.
fn enumeration(name: &str, values: &str) -> String {
    let values: String =
        values.split(' ').zip(0..).map(|(value, number)| format!("{value} = {number};")).collect();
    format!("enum {name} {{ {values} }}")
}
