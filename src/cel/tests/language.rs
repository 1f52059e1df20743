use super::*;

#[test]
fn the_cluster_is_its_manifest_as_nested_maps() {
    assert_hold(&[
        "managedCluster.kind == 'ManagedCluster' && managedCluster.metadata.name == 'edge-1'",
        "managedCluster['metadata'].labels == {'env': 'prod', 'canary': '', 'zone': 'b'}",
        "managedCluster.spec.taints == [{'key': 'drain', 'effect': 'NoSelect', 'timeAdded': '1970-01-02T00:00:00Z'}]",
        "managedCluster.status.allocatable == {'cpu': '16', 'memory': '1536Mi'}",
        "managedCluster.status.clusterClaims[0].name == 'gpus'",
    ]);
}

#[test]
fn empty_fields_are_absent_but_spec_status_and_version_always_exist() {
    for source in [
        "!has(managedCluster.metadata.labels) && !has(managedCluster.metadata.name)",
        "managedCluster.spec == {'hubAcceptsClient': false}",
        "managedCluster.status == {'version': {}}",
    ] {
        assert_eq!(evaluate_on(&pb::ManagedCluster::default(), source), Ok(true), "{source}");
    }
}

#[test]
fn only_true_passes() {
    assert_eq!(evaluate_on(&cluster(), "managedCluster.metadata.labels.env == 'dev'"), Ok(false));
    assert_fail(&[("managedCluster.metadata.labels.env", "type string, not bool"), ("optional.of(true)", "not bool")]);
}

#[test]
fn what_has_no_value_is_an_error() {
    assert_fail(&[
        ("managedCluster.metadata.labels.absent == 'x'", r#"no such key: "absent""#),
        ("!(managedCluster.metadata.labels['absent'] == 'x')", "no such key"),
        ("has(managedCluster.absent.name)", "no such key"),
        ("!managedCluster.metadata.name.length", "expected a list or a map"),
        ("[1][1] == 1", "index 1 is out of range"),
        ("[1][-1] == 1", "index -1 is out of range"),
        ("managedCluster.metadata.name > 1", "cannot order string and int"),
        ("1 + 1.0 == 2", "cannot add int and double"),
        ("1 / 0 == 0", "division by zero"),
        ("1.5 % 1.0 == 0.5", "expected an integer"),
        ("9223372036854775807 + 1 > 0", "out of range"),
        ("-9223372036854775808 / -1 > 0", "out of range"),
        ("-(-9223372036854775808) > 0", "out of range"),
        ("0u - 1u > 0u", "out of range"),
        ("1 ? true : true", "expected a bool"),
    ]);
}

#[test]
fn an_operand_that_settles_the_result_outweighs_an_error_on_either_side() {
    assert_hold(&[
        "1 / 0 == 0 || true",
        "true || 1 / 0 == 0",
        "!(1 / 0 == 0 && false)",
        "!(false && 1 / 0 == 0)",
        "'text' || true",
        "[0, 1].exists(n, 1 / n == 1) && [1, 0].exists(n, 1 / n == 1)",
        "![0, 2].all(n, 1 / n == 1) && ![2, 0].all(n, 1 / n == 1)",
    ]);
    assert_fail(&[
        ("1 / 0 == 0 || false", "division by zero"),
        ("true && 1 / 0 == 0", "division by zero"),
        ("true && 'text'", "expected a bool"),
        ("[0, 2].exists(n, 1 / n == 1)", "division by zero"),
        ("[1, 0].all(n, 1 / n == 1)", "division by zero"),
        ("[1, 0].exists_one(n, 1 / n == 1)", "division by zero"),
        ("[1, 0].filter(n, 1 / n == 1) == [1]", "division by zero"),
    ]);
}

#[test]
fn numbers_compare_by_value_and_other_types_are_unequal() {
    assert_hold(&[
        "1 == 1.0 && 1u == 1 && 2 > 1.5 && 1.5 < 2u && -1 < 0u",
        "2.0 in [1, 2] && {1: 'a'}[1u] == 'a' && ['a'][0.0] == 'a' && [[1]] == [[1.0]]",
        "'1' != 1 && null != false && [1] != [1, 2] && {'a': 1} != {'b': 1} && {'a': 1} != {'a': 2}",
        "0.0 / 0.0 != 0.0 / 0.0",
        "'v1.9' > 'v1.30' && false < true",
    ]);
}

#[test]
fn operators_bind_as_in_c() {
    assert_hold(&[
        "1 + 2 * 3 == 7 && 7 - 2 - 1 == 4 && 7 / 2 == 3 && -7 % 2 == -1 && 1 - -1 == 2 && 3 -1 == 2",
        "true || false && false",
        "!!true && !!!false && --1 == 1 && -1.5 < 0",
        "(false ? 1 : true ? 2 : 3) == 2",
        "'a' + 'b' == 'ab' && [1] + [2,] == [1, 2] // a comment",
    ]);
}

#[test]
fn literals_have_every_spelling() {
    assert_hold(&[
        "0x1F == 31 && 1e3 == 1000 && .5 == 0.5 && 2.5E-1 == 0.25 && 0xFFu == 255u",
        r#""it\'s" == "it's" && '\"' == '"' && '\x41\101\u0041\U00000041' == 'AAAA'"#,
        r"r'\d' == '\\d' && R'\'.size() == 1",
        "'''a\n'b''' == \"a\\n'b\"",
        r"b'\xff'.size() == 1 && b'ÿ'.size() == 2 && '\xff' == 'ÿ'",
    ]);
}

#[test]
fn macros_range_over_lists_and_over_keys_in_order() {
    assert_hold(&[
        "managedCluster.metadata.labels.map(key, key) == ['canary', 'env', 'zone']",
        "[1, 2, 3].map(n, n > 1, n * 2) == [4, 6] && [1, 2, 3].filter(n, n != 2) == [1, 3]",
        "[1, 2].exists_one(n, n == 2) && ![2, 2].exists_one(n, n == 2)",
        "[].all(n, false) && ![].exists(n, true)",
        "[1].all(n, [2].all(n, n == 2) && n == 1)",
    ]);
}

#[test]
fn an_optional_step_forgives_the_rest_of_its_path() {
    assert_hold(&[
        "managedCluster.metadata.?labels.?env.orValue('none') == 'prod'",
        "managedCluster.metadata.?annotations.owner.orValue('none') == 'none'",
        "managedCluster.metadata.labels[?'absent'].orValue('none') == 'none'",
        "managedCluster.metadata.labels[?'canary'].orValue('none') == ''",
        "![1][?5].hasValue() && [1][?0].value() == 1 && !has({}.?a.b) && has({'a': {'b': 1}}.?a.b)",
        "optional.of(1).orValue(1 / 0) == 1 && optional.none().or(optional.of(2)) == optional.of(2)",
        "[?optional.none(), ?optional.of(1)] == [1] && {?'a': optional.ofNonZeroValue('')} == {}",
        "optional.of(1).optMap(n, n + 1).value() == 2 && !optional.of({}).optFlatMap(m, m.?a).hasValue()",
    ]);
    assert_fail(&[
        ("[1][?dyn('a')].hasValue()", "an index"),
        ("optional.none().value()", "empty"),
        ("managedCluster.absent.?b.hasValue()", "no such key"),
    ]);
}

#[test]
fn what_does_not_parse_or_names_the_unknown_is_refused() {
    assert_refused(&[
        ("", "at character 1: expected a value"),
        ("['é' == 'prod'", r#"at character 15: expected "]""#),
        ("managedCluster.metadata.name = 'a'", "unexpected character"),
        ("{}.`a$b` == 1", "in backticks"),
        ("[1].all(n, .n == 1)", "no leading dot"),
        ("type(1) == google.protobuf.Any", "unknown type"),
        ("true false", "expected an operator"),
        ("true &&", "expected a value"),
        ("'open", "not closed"),
        (r"'\d' == ''", "unknown escape"),
        ("9223372036854775808 > 0", "out of range"),
        ("has(managedCluster)", "takes a field"),
        ("cluster.metadata.name == 'a'", r#"unknown variable "cluster""#),
        ("managedcluster.kind == ''", "did you mean managedCluster?"),
        ("[1].exists(n, true) && n == 1", r#"unknown variable "n""#),
        ("true || 'a'.startswith('a')", "did you mean startsWith?"),
        ("url('https://example.com').getHost() == ''", r#"unknown function "url""#),
        ("parseJSON('1') == 1", "is a method"),
        ("'1.2.3'.isSemver()", "is not a method"),
        ("isSemver('v1.2', true)", "does not take 2"),
        ("'a'.matches('(')", "bad regular expression: unclosed group"),
    ]);
}

#[test]
fn what_the_first_release_refused_is_of_the_extended_dialect() {
    let extended = [
        "[1, 2].existsOne(n, n == 1)",
        "[1, 2].first().value() == 1",
        "![].last().hasValue()",
        "[optional.of(1), optional.none()].unwrapOpt() == [1]",
        "optional.unwrap([optional.none()]) == []",
        r#"strings.quote('a"\n\a') == r'"a\"\n\a"'"#,
        "'%s'.format([1]) == '1'",
        "{'my-key': 1}.`my-key` == 1 && !has({}.`a/b.c`)",
        "[1].all(managedCluster, .managedCluster.kind == 'ManagedCluster') && .size('a') == 1",
        "type(timestamp(0)) == google.protobuf.Timestamp && type(duration('1s')) == google.protobuf.Duration",
        "'a{1'.matches('^a{1$')",
        r"'1'.matches(r'\p{^L}') && 'a'.matches(r'\P{^L}')",
    ];
    let original = [
        "[1, 2].exists_one(n, n == 1) && string(1e6) == '1e+06'",
        "'aa{'.matches('^a{1,2}[{1]$') && 'aa'.matches('a{2,}')",
        "[{'quote': 1}].all(strings, strings.quote == 1) && [{'first': 1}].all(google, google.first == 1)",
    ];
    for (sources, dialect) in [(&extended[..], Dialect::Extended), (&original, Dialect::Original)] {
        assert_hold(sources);
        for source in sources {
            assert_eq!(Program::compile(source).unwrap().dialect(), dialect, "{source}");
        }
    }
}

/// The CEL specification makes errors of these, and OCM does not.
#[test]
fn a_repeated_key_and_an_optional_member_of_a_scalar_are_as_in_ocm() {
    assert_hold(&["{'a': 1, 'a': 2}.a == 2", "!{'a': dyn(null)}.?a.b.hasValue()", "!{true: 0}[?true].b.hasValue()"]);
}
