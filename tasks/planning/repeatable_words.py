"""The functions, types and syntax that give the same result for the same input and time zone.

Anything that is not listed here prevents reuse. Before adding an entry, check all its overloads in PostgreSQL.
"""

from sqlglot import exp


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


NON_TEXT_FUNCTIONS = words("""
    abs acos age asin atan atan2 avg bit_length cbrt ceil ceiling char_length character_length corr cos cot count
    covar_pop covar_samp cume_dist date date_add date_bin date_part date_subtract date_trunc degrees dense_rank div exp
    factorial floor gcd generate_series grouping isfinite justify_days justify_hours justify_interval lcm length ln log
    log10 make_date make_interval make_timestamp make_timestamptz min_scale mod ntile num_nonnulls num_nulls
    octet_length percent_rank percentile_cont pi pow power radians rank regexp_count regexp_instr regr_avgx regr_avgy
    regr_count regr_intercept regr_r2 regr_slope round row_number scale sign sin sqrt stddev stddev_pop stddev_samp
    strpos sum tan timezone to_date to_number to_timestamp trim_scale trunc var_pop var_samp variance width_bucket
""")
"""Functions whose result is a number, a date or a time."""

SELECTING_FUNCTIONS = words("coalesce first_value greatest lag last_value lead least max min nth_value nullif")
"""Functions whose result is one of their arguments."""

FUNCTIONS = (NON_TEXT_FUNCTIONS | SELECTING_FUNCTIONS) | words("""
    array_agg array_append array_cat array_length array_position array_positions array_prepend array_remove
    array_replace array_to_json array_to_string ascii bit_and bit_or bit_xor bool_and bool_or btrim cardinality chr
    concat concat_ws convert_from convert_to daterange decode encode every format initcap int4range int8range isempty
    json_agg json_array_elements json_array_elements_text json_array_length json_build_array json_build_object
    json_each json_each_text json_extract_path json_extract_path_text json_object_agg json_object_keys json_typeof
    jsonb_agg jsonb_array_elements jsonb_array_elements_text jsonb_array_length jsonb_build_array jsonb_build_object
    jsonb_each jsonb_each_text jsonb_extract_path jsonb_extract_path_text jsonb_insert jsonb_object_agg
    jsonb_object_keys jsonb_pretty jsonb_set jsonb_strip_nulls jsonb_typeof left lower lpad ltrim md5 mode numrange
    percentile_disc quote_ident quote_literal quote_nullable regexp_like regexp_match regexp_matches regexp_replace
    regexp_split_to_array regexp_split_to_table regexp_substr repeat replace reverse right row row_to_json rpad rtrim
    setv sha224 sha256 sha384 sha512 split_part starts_with string_agg string_to_array string_to_table substr to_char
    to_hex to_json to_jsonb translate tsrange tstzrange upper
""")
# With one argument, age starts from today, and the name of a range type is a cast of text.
FEWEST_ARGUMENTS = dict.fromkeys(words("age daterange tsrange tstzrange"), 2)

DATE_TYPES = frozenset(exp.DType[name] for name in words("DATE TIMESTAMP TIMESTAMPTZ"))
# The type time is missing, because its offset in a time zone depends on today's date.
TYPES = DATE_TYPES | {
    exp.DType[name]
    for name in words("""
        ARRAY BIGINT BOOLEAN BPCHAR CHAR DECIMAL DOUBLE FLOAT INT INTERVAL JSON JSONB SMALLINT TEXT UUID VARBINARY
        VARCHAR
    """)
}

SYNTAX: frozenset[type[exp.Expr]] = frozenset(
    getattr(exp, name)
    for name in words("""
        Alias CTE Cube Distinct Except Fetch Filter From Group GroupingSets Having Intersect Join Lateral Limit
        LimitOptions Offset Order Ordered Rollup Select Star Subquery Table TableAlias Union Unnest Values Where Window
        WindowSpec With WithinGroup

        Analyze ColumnConstraint ColumnDef Create Delete Drop Index IndexParameters Insert Into Merge
        NotNullColumnConstraint OnCommitProperty OnConflict PrimaryKey PrimaryKeyColumnConstraint Properties Returning
        Schema Semicolon TemporaryProperty TruncateTable Update When Whens

        Anonymous Array Boolean Bracket ByteString Case Cast Column DataType DataTypeParam Extract Identifier If
        Interval Kwarg Lambda Literal Null Overlay Paren RawString Slice StrPosition Substring Trim Tuple Var

        Add All And Any ArrayContainedBy ArrayContainsAll ArrayOverlaps AtTimeZone Between BitwiseAnd BitwiseLeftShift
        BitwiseNot BitwiseOr BitwiseRightShift BitwiseXor Collate Div DPipe EQ Escape Exists GT GTE ILike In Is
        JSONBContainsTopKey JSONBExtract JSONBExtractScalar JSONExtract JSONExtractScalar JSONPath JSONPathKey
        JSONPathRoot JSONPathSubscript Like LT LTE Mod Mul Neg NEQ Not NullSafeEQ NullSafeNEQ Or Overlaps Pow
        RegexpILike RegexpLike SimilarTo Sub
    """)
)
"""The parser's classes for queries, statements, expressions and operators. It takes -> in a call for a Lambda."""

SYSTEM_COLUMNS = words("cmax cmin ctid tableoid xmax xmin")
