# Plays the reviewer in `orch demo`. It knows one bug, and approves of everything else.

bug='echo $(($1 - $1 * $2 / 10))'
earlier=
while IFS= read -r line; do
    case $line in *f-[0-9a-f][0-9a-f][0-9a-f][0-9a-f]*)
        earlier=f-${line#*f-}
        earlier=${earlier%%[!0-9a-f-]*}
        ;;
    esac
done

if [ "${ORCH_TASK:-}" != discount ]; then
    echo '{"summary": "Does what was asked, and is tested.", "rating": 9, "findings": []}'
elif git grep -qF "$bug" -- lib; then
    echo '{"summary": "Adds discounts, but takes off ten times too much.", "rating": 3, "findings": [{
      "path": "lib/discount.sh", "line": 3, "quote": "'"$bug"'",
      "kind": "bug", "severity": "critical", "title": "10% off makes an item free",
      "message": "The percentage is divided by 10, not by 100. The only test uses 0%, which hides it.",
      "suggestion": "    echo $(($1 - $1 * $2 / 100))"}]}'
else
    echo '{"summary": "Adds discounts, now with the right divisor.", "rating": 9, "findings": [],
      "resolved": ["'"$earlier"'"]}'
fi
