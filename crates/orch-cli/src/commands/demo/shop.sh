# Makes the repository of `orch demo` in the current folder: a tiny shop, with tests.
set -e

git init --quiet --template= --initial-branch=main
git config user.name "orch demo"
git config user.email demo@example.invalid
git config commit.gpgsign false
git config core.hooksPath /dev/null
git config core.autocrlf false

printf '%s\n' '# total CENTS...' 'total() {' '    sum=0' \
    '    for cents; do sum=$((sum + cents)); done' '    echo "$sum"' '}' >lib/total.sh
printf '%s\n' 'expect 350 total 100 250' >tests/total.t
printf '%s\n' '# expect OUTPUT COMMAND...' 'expect() {' '    wanted=$1' '    shift' \
    '    [ "$("$@")" = "$wanted" ] || { echo "FAILED: $* should give $wanted"; exit 1; }' '}' \
    'for file in lib/*.sh tests/*.t; do . "./$file"; done' >test.sh

git add --force .
git commit --quiet --message "Open the shop"
