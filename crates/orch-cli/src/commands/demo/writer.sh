# Plays the planner and the author in `orch demo`. It uses only what is built into sh.

prompt=
while IFS= read -r line; do prompt="$prompt $line"; done

# put FILE LINE...
put() {
    file=$1
    shift
    printf '%s\n' "$@" >"$file"
}

discount() {
    put lib/discount.sh '# discount CENTS PERCENT' 'discount() {' "    echo \$((\$1 - \$1 * \$2 / $1))" '}'
}

receipt() {
    put lib/receipt.sh '# receipt CENTS...' 'receipt() {' "    echo \"\$# items: \$($1 \"\$@\") cents\"" '}'
}

case $ORCH_ROLE:${ORCH_TASK:-}:$prompt in
plan:*)
    echo '{"tasks": [
      {"id": "discount", "title": "Add discounts", "prompt": "Add `discount CENTS PERCENT`.",
       "paths": ["lib/discount.sh", "tests/discount.t"]},
      {"id": "rename", "title": "Rename total to subtotal", "prompt": "Rename `total` to `subtotal`.",
       "paths": ["lib/total.sh", "tests/total.t"]},
      {"id": "receipt", "title": "Add receipts", "prompt": "Add `receipt CENTS...`.",
       "paths": ["lib/receipt.sh", "tests/receipt.t"]}
    ]}'
    ;;
implement:discount:*"answer the review"*)
    discount 100
    put tests/discount.t 'expect 500 discount 500 0' 'expect 450 discount 500 10'
    echo "Divided by 100, and added a test with a real discount."
    ;;
implement:discount:*)
    discount 10
    put tests/discount.t 'expect 500 discount 500 0'
    echo "Added discount, with a test."
    ;;
implement:rename:*)
    put lib/total.sh '# subtotal CENTS...' 'subtotal() {' '    sum=0' \
        '    for cents; do sum=$((sum + cents)); done' '    echo "$sum"' '}'
    put tests/total.t 'expect 350 subtotal 100 250'
    echo "Renamed it, and its only caller."
    ;;
implement:receipt:*)
    receipt total
    put tests/receipt.t 'expect "2 items: 350 cents" receipt 100 250'
    echo "Added receipt, on top of total."
    ;;
repair:*)
    receipt subtotal
    echo "The receipt called total, which another task renamed."
    ;;
esac
