"""Two vocabularies for the same concepts."""

SUPPLIERS = """\
identifier,vocabulary,term,language,state,value,shared_value
S#ID,erp,Nummer,de,,,
S#NAME,erp,Firma,de,,,
S#NAME,erp,Firmenname,de,,,
S#COUNTRY,erp,Land,de,,Deutschland,DE
S#COUNTRY,erp,Land,de,,Frankreich,FR
S#VAT,erp,UStId,de,,,
S#FAX,erp,Fax,de,,,
S#TELEX,erp,Telex,de,inactive,,
S#ID,crm,id,en,,,
S#NAME,crm,name,en,,,
S#NAME,crm,nom,fr,,,
S#COUNTRY,crm,country,en,,,
S#VAT,crm,vat,en,,,
"""
