#!/bin/sh
# apt runs this before dpkg, with the packages' paths as input. Where an upgrade puts a file in a folder's place,
# dpkg renames the folder, which an overlay refuses for one of the image's. mv copies it then, and the copy can be renamed.
while IFS= read -r package; do
	name=$(dpkg-deb --field "$package" Package) || continue
	set -- /var/lib/dpkg/info/"$name".list /var/lib/dpkg/info/"$name":*.list
	[ -e "$1" ] || [ -e "$2" ] || continue
	dpkg-deb --contents "$package" | sed -n 's|^-[^:]*:[0-9]* \./|/|p' | while IFS= read -r file; do
		if [ -d "$file" ] && [ ! -L "$file" ]; then
			mv -T "$file" "$file.acq-copy" && mv -T "$file.acq-copy" "$file"
		fi
	done
done
exit 0
