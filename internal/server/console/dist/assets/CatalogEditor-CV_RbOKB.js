import{A,E,F,Ht as x,It as C,Mn as a,Rt as o,Sn as s,St as c,U as l,Ut as u,Wt as d,Zr as f,gr as p,k,kt as h,qr as g,w,yt as v}from"./index-BWQuDDOQ.js";import{t}from"./Bench-CVqz-kYu.js";import{n,r,t as S}from"./useDocumentDraft-ByrV3Ayv.js";import{i,n as _,r as T,t as y}from"./usePreview-CjAce3rW.js";import{t as D}from"./values-DQwyZTXe.js";import{t as O}from"./Review-BEWF08xG.js";import{n as m,t as e}from"./ReadOnly-gWjBeOYP.js";import{t as j}from"./SaveBar-BRCcBsx_.js";var M=f(g(),1),N=p(),P=`apiVersion: slipway.dev/v1
kind: Catalog
metadata:
  name: machines
spec:
  title: Machines
  use: exclusive
  fields:
    - key: ip
      type: string
      title: Address
      span: 2
      format: ipv4
      unique: true
`;function b(){let{name:F}=d({from:`/edit/catalog`}),[C,a,o]=[c(`catalog`,F,P),l(`publish`),m(`catalog`,F)];return N.jsx(E,{title:F?`Fields of ${F}`:`New catalog`,under:F?N.jsx(x,{to:`/catalogs/$name`,params:{name:F},children:F}):N.jsx(x,{to:`/catalogs`,children:`Catalogs`}),children:o?N.jsx(e,{lock:o}):a?N.jsx(A,{query:C,children:A=>N.jsx(I,{stored:F,initial:A},F)}):N.jsx(k,{children:`Writing a catalog takes the role author.`})})}function I({stored:A,initial:E}){let{draft:x,text:c,base:l,lost:d,set:f,setText:p}=S(`catalog ${A??``}`,E),[k,g]=M.useState({}),[m,e]=M.useState(),[P,b]=[v().data,u()],I=_(A=>({text:c,values:D(k,A)}),async({text:A,values:E},F)=>o(h.POST(`/v1/previews/record`,{signal:F,body:{draft:await C(A),record:{name:``,values:E}}}))),L=new r(c).textAt([`metadata`,`name`]),R=L!==A&&P?.some(({metadata:A})=>A.name===L),z={what:`the catalog`,base:l,mine:c,theirs:E};return N.jsxs(N.Fragment,{children:[N.jsx(n,{...z,onMerge:f}),R&&N.jsxs(F,{tone:`warn`,children:[`There is a catalog `,L,` already. Give this one another name.`]}),N.jsxs(`div`,{className:`split`,children:[N.jsx(t,{text:c,onChange:p,schema:`fields`,heads:[{label:`Name`,path:[`metadata`,`name`],span:1,fixed:!!A},{label:`Title`,path:[`spec`,`title`],span:2},{label:`Use`,path:[`spec`,`use`],span:1,choices:[`exclusive`,`shared`],fixed:!!A}],preview:I.answer}),N.jsx(w,{title:`Preview of the record form`,children:N.jsx(T,{preview:I,children:A=>A.length>0?N.jsx(i,{entries:A,values:k,errors:y(I.answer),onChange:({key:A},E)=>g({...k,[A]:E})}):N.jsx(a,{c:`dimmed`,children:`There are no fields to show.`})})})]}),N.jsx(j,{draft:x,lost:d,children:N.jsx(s,{variant:`filled`,disabled:R,onClick:()=>void C(c).then(e),children:`Review the plan`})}),m&&N.jsx(O,{title:`Save ${L}`,verb:`Save`,change:{files:[m]},onClose:()=>e(void 0),onStarted:x.discard,onReleased:()=>void b({to:`/catalogs/$name`,params:{name:L}}),children:N.jsx(n,{...z})})]})}export{b as CatalogEditor};