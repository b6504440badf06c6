# copy-acme.sh HOST[:PORT]: makes ./acme a provider kit for that host.
set -e
rm -rf acme
cp -R "${0%/*}/acme" acme
sed -i "s/\"api.acme.example\"/\"${1%:*}\"/; s/api.acme.example/$1/" acme/spec.yaml acme/provider/facts.json
