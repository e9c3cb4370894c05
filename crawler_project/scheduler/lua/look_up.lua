-- A: a fingerprint. Result: the URL's record, or false.
--include records
return finish(find_record(A) or false)
