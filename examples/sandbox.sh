#!/bin/sh
# Opens a shell in a temporary copy of one example. `exit` removes the copy.
#   examples/sandbox.sh FOLDER
#   examples/sandbox.sh suppliers --serve    also runs a server that has carried the file once
set -eu
examples=$(cd "$(dirname "$0")" && pwd)
example=${1:?name a folder of examples/, such as suppliers}
PATH="$examples/../.venv/bin:$PATH"

# No example may reach an installation that this shell is set up for.
for name in $(env | sed -nE 's/^((FCD|OPENLINEAGE)_[A-Z0-9_]*)=.*/\1/p'); do
  unset "$name"
done

sandbox=$(mktemp -d)
server=
clean_up() {
  if [ -n "$server" ] && kill "$server"; then wait "$server" || true; fi
  rm -rf "$sandbox"
}
trap clean_up EXIT
cp -R "$examples/$example/." "$sandbox"
cd "$sandbox"

if [ "${2:-}" = --serve ]; then
  fcd dictionary import dictionary.csv >/dev/null
  ERP=$(fcd app add erp --vocabulary erp)
  PAYMENTS=$(fcd app add payments --vocabulary payments)
  fcd feed add suppliers --from erp --to payments --rules rules.yaml --snapshot --withhold >/dev/null

  : >server.log
  fcd serve --port 0 2>server.log &
  server=$!
  until FCD_URL=$(grep -o 'http://[0-9.:]*' server.log); do
    kill -0 $server || { cat server.log; exit 1; }
    sleep 0.1
  done
  export ERP PAYMENTS FCD_URL

  # Status 1 says that some records are quarantined, as the example means them to be.
  fcd publish suppliers.csv --as erp --to payments --wait 60 >/dev/null || test $? -eq 1
  echo "FCD serves at \$FCD_URL, $FCD_URL. \$ERP and \$PAYMENTS hold the applications' tokens."
fi

echo "This shell is in a copy of examples/$example. 'exit' removes it."
"${SHELL:-sh}"
