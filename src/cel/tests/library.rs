use super::*;

#[test]
fn scores_lists_an_add_ons_names_and_values() {
    assert_hold(&[
        "managedCluster.scores('usage') == [{'name': 'cpu', 'value': 70}, {'name': 'memory', 'value': -20}]",
        "managedCluster.scores('blank') == []",
    ]);
    assert_fail(&[("managedCluster.scores('absent').all(s, true)", r#"no AddOnPlacementScore "absent""#)]);
}

#[test]
fn a_program_knows_whether_it_reads_scores() {
    let reads = |source| Program::compile(source).unwrap().reads_scores();
    assert!(reads("[1].all(n, true || managedCluster.scores('usage') == [])"));
    assert!(!reads("managedCluster.metadata.labels.scores == 'scores(x)'"));
}

#[test]
fn json_numbers_are_doubles_and_bad_json_is_an_error() {
    assert_hold(&[
        "managedCluster.status.clusterClaims[0].value.parseJSON() == {'count': 4, 'kinds': ['h100']}",
        "type('4'.parseJSON()) == double && 'null'.parseJSON() == null",
    ]);
    assert_fail(&[("'{'.parseJSON() == {}", "is not JSON"), ("'4'.parseJSON() % 2 == 0", "expected an integer")]);
}

#[test]
fn versions_are_strict_semver() {
    assert_hold(&[
        "isSemver('1.2.3-rc.1+build') && !['v1.2.3', '1.2', '01.2.3', ' 1.2.3', ''].exists(v, isSemver(v))",
        "[semver('1.2.3')].all(v, v.major() == 1 && v.minor() == 2 && v.patch() == 3)",
        "semver('1.10.0').isGreaterThan(semver('1.9.0')) && semver('1.0.0-rc.1').isLessThan(semver('1.0.0'))",
        "semver('1.0.0-rc.9').compareTo(semver('1.0.0-rc.10')) == -1 && semver('3.0.0').compareTo(semver('1.0.0')) == 1",
        "semver('1.0.0+a').compareTo(semver('1.0.0+b')) == 0 && semver('1.0.0+a') == semver('1.0.0')",
    ]);
    assert_fail(&[
        ("semver('v1.2.3').major() == 1", "is not a semantic version"),
        ("semver('1.0.0').isLessThan(quantity('2'))", "cannot compare semver and quantity"),
    ]);
}

#[test]
fn quantities_are_exact() {
    assert_hold(&[
        "isQuantity('1.5Gi') && !['1 Gi', ' 1', '1GB', ''].exists(q, isQuantity(q))",
        "quantity('1Gi').isGreaterThan(quantity('1G')) && quantity('999m').isLessThan(quantity('1'))",
        "quantity('0.25').compareTo(quantity('250m')) == 0 && quantity('1k') == quantity('1000')",
        "quantity('0.1').add(quantity('0.2')) == quantity('0.3') && quantity('1').sub(3).sign() == -1",
        "quantity('2Ki').asInteger() == 2048 && !quantity('1500m').isInteger()",
        "quantity('7900m').asApproximateFloat() == 7900.0 * 0.001 && quantity('2k').asApproximateFloat() == 2000",
    ]);
    assert_fail(&[
        ("quantity('lots') == 1", "is not a quantity"),
        ("quantity('1500m').asInteger() == 1", "not a 64-bit"),
    ]);
}

#[test]
fn strings_count_characters() {
    assert_hold(&[
        "size('né') == 2 && 'ÉA'.lowerAscii() == 'Éa' && 'a'.upperAscii() == 'A' && ' a '.trim() == 'a'",
        "'abc'.contains('b') && 'abc'.startsWith('ab') && 'abc'.endsWith('bc') && 'né'.reverse() == 'én'",
        "'été'.substring(1) == 'té' && 'été'.substring(1, 2) == 't' && 'a'.substring(1) == '' && 'été'.charAt(2) == 'é'",
        "'été'.indexOf('é', 1) == 2 && 'été'.lastIndexOf('é') == 2 && 'été'.lastIndexOf('é', 1) == 0",
        "'a'.indexOf('b') == -1",
        "'a,,b'.split(',') == ['a', '', 'b'] && 'a,b,c'.split(',', 2) == ['a', 'b,c'] && ''.split(',') == ['']",
        "'abc'.split('') == ['a', 'b', 'c'] && 'abc'.split('', 2) == ['a', 'bc'] && 'abc'.split('', 0) == []",
        "'aaa'.replace('a', 'b') == 'bbb' && 'aaa'.replace('a', 'b', 2) == 'bba' && ['a', 'b'].join('-') == 'a-b'",
    ]);
    assert_fail(&[("'a'.substring(2) == ''", "out of range"), ("'abc'.substring(2, 1) == ''", "out of range")]);
}

#[test]
fn regular_expressions_are_unanchored_re2() {
    assert_hold(&[
        "'edge-12'.matches('[0-9]') && !'edge-12'.matches('^[0-9]') && matches('EDGE', '(?i)^edge$')",
        "['^x', '^e'].exists(start, 'edge'.matches(start))",
        "'v1.30.2'.find('[0-9]+[.][0-9]+') == '1.30' && 'abc'.find('[0-9]') == ''",
        "'a1b22'.findAll('[0-9]+') == ['1', '22'] && 'a1b22'.findAll('[0-9]+', 1) == ['1']",
        "'baaé'.findAll('a*') == ['', 'aa', '']",
        r"'a_1'.matches(r'^\w{1,63}$') && !'é'.matches(r'\w') && !'٣'.matches(r'[\d]') && 'éa'.matches(r'\ba')",
        r"'a.b'.matches(r'^\Qa.b\E$') && !'axb'.matches(r'\Qa.b\E') && '<a>'.matches(r'\<a\>')",
        r"'[&'.matches('^[[&&]+$') && ']'.matches('[]]') && 'a'.matches('[[:alpha:]]') && '{a}'.matches('{a}')",
        r"'é'.matches(r'^\p{Latin}$') && 'é'.matches(r'\x{e9}')",
    ]);
    assert_fail(&[("'a'.matches('(' + '')", "bad regular expression")]);
}

#[test]
fn an_empty_list_sums_to_zero_and_has_no_extremes() {
    assert_hold(&[
        "[1, 2].sum() == 3 && [0.5, 0.25].sum() == 0.75 && [].sum() == 0",
        "[2, 1, 3].min() == 1 && [2, 3, 1].max() == 3 && ['b', 'a'].min() == 'a'",
        "[1, 1, 2].isSorted() && ![2, 1].isSorted() && [1, 2, 1].indexOf(1) == 0 && [1, 2, 1].lastIndexOf(1) == 2",
    ]);
    assert_fail(&[
        ("[].min() == 0", "empty list"),
        ("[].max() == 0", "empty list"),
        ("['a'].sum() == 'a'", "a number"),
    ]);
}

#[test]
fn conversions_check_their_range() {
    assert_hold(&[
        "int('-12') == -12 && int(-1.9) == -1 && uint('7') == 7u && double('1.5') == 1.5 && bool('true')",
        "string(12) == '12' && string(1.5) == '1.5' && string(bytes('é')) == 'é' && type(dyn(1)) == int",
    ]);
    assert_fail(&[
        ("int('30+') > 0", "is not an integer"),
        ("int('') > 0", "is not an integer"),
        ("int(1e19) > 0", "out of range"),
        ("uint(-1) > 0u", "out of range"),
        ("uint(-0.5) == 0u", "out of range"),
        ("int(-9223372036854775808.0) < 0", "out of range"),
        ("double('1e999') > 0", "out of range"),
    ]);
}

#[test]
fn times_and_durations_add_up() {
    assert_hold(&[
        "timestamp(managedCluster.spec.taints[0].timeAdded) - timestamp(0) == duration('24h')",
        "timestamp('2024-02-28T23:00:00-01:00') + duration('1h30m') == timestamp('2024-02-29T01:30:00Z')",
        "[timestamp('2024-02-29T01:30:00Z')].all(t, t.getMonth() == 1 && t.getDate() == 29 && t.getDayOfWeek() == 4)",
        "duration('1.5h').getMinutes() == 90 && string(duration('90s')) == '90s' && int(timestamp(60)) == 60",
    ]);
}

#[test]
fn a_double_is_written_as_go_writes_it() {
    assert_hold(&[
        "string(1000000.0) == '1e+06' && string(999999.5) == '999999.5' && string(-1234567.0) == '-1.234567e+06'",
        "string(0.0001) == '0.0001' && string(0.00001) == '1e-05' && string(1e100) == '1e+100' && string(0.0) == '0'",
        "string(1.0 / 0.0) == '+Inf' && string(0.0 / 0.0) == 'NaN'",
    ]);
}

#[test]
fn a_search_from_past_the_end_finds_nothing() {
    assert_hold(&[
        "'abc'.indexOf('z', 9) == -1 && 'abc'.indexOf('', 9) == 3 && 'abc'.indexOf('c', 3) == -1",
        "'abc'.lastIndexOf('c', 3) == -1 && 'abc'.lastIndexOf('', 9) == 3 && 'abc'.lastIndexOf('bc', 2) == 1",
    ]);
    assert_fail(&[("'abc'.indexOf('a', -1) == 0", "out of range")]);
}

#[test]
fn a_quantity_is_an_integer_only_if_it_is_written_as_one() {
    assert_hold(&[
        "['1', '1.5k', '2e3', '16Ti', '-0'].all(q, quantity(q).isInteger())",
        "!['1000m', '1.0', '1.5Gi', '1Pi', '10E', '1000000000000000000'].exists(q, quantity(q).isInteger())",
        "!quantity('500m').add(quantity('500m')).isInteger() && quantity('0m').add(2).sub(5).asInteger() == -3",
        "quantity('1500u').asApproximateFloat() == 1500.0 * 1e-6",
    ]);
}

#[test]
fn durations_and_times_are_read_as_go_reads_them() {
    assert_hold(&[
        "duration('1.5h30m') == duration('2h') && duration('30m1h') == duration('+5400s')",
        "duration('-.5s1ms') == duration('-501000us') && duration('1.µs') == duration('1000ns') && duration('-0') == duration('0s')",
        "string(timestamp('9999-12-31T23:59:59.999999999Z')) == '9999-12-31T23:59:59.999999999Z'",
        "int(timestamp('1969-12-31T23:59:59.5Z')) == -1",
    ]);
    for text in ["1 hour", "1hr", "PT1H", "1", "", "-", ".s", "1.2.3s", "1h-5m", "1d"] {
        assert_fail(&[(&format!("duration('{text}') != null"), "is not a duration")]);
    }
    assert_fail(&[
        ("duration('320000000000s') != null", "out of range"),
        ("timestamp('0000-01-01T00:00:00Z') != null", "RFC 3339"),
        ("timestamp('2024-01-01 00:00Z') != null", "RFC 3339"),
        ("timestamp('9999-12-31T23:59:59Z') + duration('1s') != null", "out of range"),
        ("timestamp('0001-01-01T00:00:00Z') - duration('1s') != null", "out of range"),
    ]);
}

#[test]
fn format_has_gos_verbs() {
    assert_hold(&[
        "'%s-%d 100%%'.format(['a', -3]) == 'a--3 100%' && '%.2f %f'.format([1.005, 2]) == '1.00 2.000000'",
        "'%.1e %b %o %x %X'.format([1250.5, true, -8, 'hi', 255u]) == '1.3e+03 1 -10 6869 FF'",
        "'%s'.format([[null, 1e6, {2: b'a', 10: duration('1m')}, int]]) == '[null, 1000000, {10: 60s, 2: a}, int]'",
    ]);
    assert_fail(&[
        ("'%s %s'.format([1]) == ''", "more clauses than values"),
        ("'%q'.format([1]) == ''", "not a formatting clause"),
        ("'%d'.format(['1']) == ''", "expected an integer"),
        ("'%.101f'.format([1]) == ''", "precision"),
        ("'%'.format([1]) == ''", "ends inside"),
    ]);
}
