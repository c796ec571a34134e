# Fails if a relative link in the pages leads to no file, or to no heading of one of these pages.

function normal(path) {
  while (sub(/[^\/.][^\/]*\/\.\.\//, "", path)) continue
  return path
}

/^ *```/ { in_block = !in_block }
in_block { next }

/^#+ / {
  heading = tolower($0)
  sub(/^#+ /, "", heading)
  gsub(/[^a-z0-9_ -]/, "", heading)
  gsub(/ /, "-", heading)
  anchors[FILENAME "#" heading] = 1
}

{
  folder = FILENAME
  sub(/[^\/]*$/, "", folder)
  rest = $0
  gsub(/`[^`]*`/, "", rest)
  while (match(rest, /\]\([^)]+\)/)) {
    target = substr(rest, RSTART + 2, RLENGTH - 3)
    rest = substr(rest, RSTART + RLENGTH)
    if (target ~ /^[a-z]+:/) continue
    links[++count] = target ~ /^#/ ? FILENAME target : normal(folder target)
    places[count] = FILENAME ":" FNR
  }
}

END {
  for (i = 1; i <= count; ++i) {
    if (links[i] ~ /#/ ? (links[i] in anchors) : system("test -e '" links[i] "'") == 0) continue
    print places[i] ": broken link to " links[i]
    ++broken
  }
  print broken + 0 " of " count + 0 " links are broken"
  exit (broken > 0 || count == 0)
}
